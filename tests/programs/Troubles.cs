// One trouble of threads for each argument. It prints "ready" once all have begun, and ends with its input.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

namespace Shop;

class Ledger { }
class Accounts { }
class Stock { }
class Mailbox { }
class Forgotten { }
class OrderException(string message, Exception inner) : Exception(message, inner);

class Connection
{
    public static volatile bool Closing;

    ~Connection()
    {
        Closing = true;
        Troubles.Never.WaitOne(); // finalizer
    }
}

static class Troubles
{
    public static readonly ManualResetEvent Never = new(false);
    static readonly SemaphoreSlim Gate = new(1);
    static readonly SemaphoreSlim Connections = new(2), Items = new(0), Room = new(5);
    static readonly ReaderWriterLockSlim Catalog = new(), Prices = new();
    static readonly TaskCompletionSource Reply = new();
    static readonly List<object> Kept = new();
    static int blockedWorkers;

    [DllImport("libc")] static extern int pthread_mutex_lock(IntPtr mutex);
    [DllImport("libc")] static extern void abort();

    static void Until(Func<bool> condition)
    {
        while (!condition())
            Thread.Sleep(1);
    }

    static Thread Start(string name, Action work)
    {
        var thread = new Thread(() => work()) { Name = name, IsBackground = true };
        thread.Start();
        return thread;
    }

    static void Blocked(params Thread[] threads)
    {
        foreach (var thread in threads)
            Until(() => thread.ThreadState.HasFlag(ThreadState.WaitSleepJoin));
    }

    static void Cross(string one, Action<Action> first, string other, Action<Action> second)
    {
        int holding = 0;
        Action Then(Action<Action> take) => () =>
        {
            Interlocked.Increment(ref holding);
            while (Volatile.Read(ref holding) < 2)
                Thread.Yield();
            take(() => { });
        };
        Start(one, () => first(Then(second)));
        Start(other, () => second(Then(first)));
    }

    static Action<Action> Locking(object target) => inside =>
    {
        lock (target) // monitor
            inside();
    };

    static void Deadlock() => Cross("transfer", Locking(new Ledger()), "audit", Locking(new Accounts()));

    static unsafe void Mixed()
    {
        var mutex = (IntPtr)NativeMemory.AllocZeroed(64);
        Cross("native", inside => { pthread_mutex_lock(mutex); inside(); }, "managed", Locking(new Stock()));
    }

    static void Locks()
    {
#if !NET8
        static Action<Action> Entering(Lock target) => inside =>
        {
            lock (target)
                inside();
        };
        Cross("left", Entering(new Lock()), "right", Entering(new Lock()));
#endif
    }

    static void Signals()
    {
        var target = new Stock();
        Blocked(Start("pulse", () => { lock (target) Monitor.Wait(target); }),
                Start("slim", () => new ManualResetEventSlim().Wait()),
                Start("handle", () => Never.WaitOne()), Start("same handle", () => Never.WaitOne()));
    }

    static void Orphan()
    {
        var target = new Forgotten();
        Start("quitter", () => Monitor.Enter(target)).Join();
        Start("heir", () => Locking(target)(() => { }));
    }

    static void Join()
    {
        var target = new Mailbox();
        Start("parent", () => Locking(target)(() => Start("child", () => Locking(target)(() => { })).Join()));
    }

    // Each would be a deadlock without its timeout.
    static void Timed()
    {
        static Action<Action> Trying(object target) => inside =>
        {
            Monitor.TryEnter(target, TimeSpan.FromHours(1));
            inside();
        };
        Cross("patient", Trying(new object()), "hopeful", Trying(new object()));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Drop() => _ = new Connection();

    static void Finalizer()
    {
        for (int i = 0; i < 5; i++)
            Drop();
        GC.Collect();
        Until(() => Connection.Closing);
    }

    static async Task<int> Fetch()
    {
        await Task.Yield();
        return 1;
    }

    static void Starve()
    {
        ThreadPool.SetMinThreads(4, 4);
        ThreadPool.SetMaxThreads(4, 4);
        var go = new ManualResetEventSlim();
        for (int i = 0; i < 40; i++)
            ThreadPool.QueueUserWorkItem(_ =>
            {
                go.Wait();
                Interlocked.Increment(ref blockedWorkers);
                _ = Fetch().Result; // sync over async
            });
        go.Set();
        Until(() => Volatile.Read(ref blockedWorkers) == 4);
    }

    static async Task Reserve(int amount)
    {
        await Gate.WaitAsync();
        if (amount == 0)
            return; // without releasing it
        Gate.Release();
    }

    static async Task Checkout(int amount) => await Reserve(amount);
    static async Task Listen() => await Reply.Task;

    static void Hang()
    {
        for (int i = 0; i < 13; i++)
            Kept.Add(Checkout(i));
    }

    static async Task Query()
    {
        await Connections.WaitAsync();
        try { await Task.Delay(TimeSpan.FromHours(1)); }
        finally { Connections.Release(); }
    }

    static void Throttle()
    {
        for (int i = 0; i < 12; i++)
            Kept.Add(Query());
    }

    static async Task Reprice()
    {
        Prices.EnterWriteLock();
        await Reply.Task;
        Prices.ExitWriteLock();
    }

    static void Across()
    {
        Kept.Add(Task.Factory.StartNew(Reprice).Result);
        Blocked(Start("shopper", Prices.EnterReadLock));
    }

    static void Writer()
    {
        Start("editor", Catalog.EnterWriteLock).Join();
        Blocked(Start("browser", Catalog.EnterReadLock));
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Parse() => throw new FormatException("no digits in 'zwölf'"); // inner

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Order()
    {
        try { Parse(); }
        catch (FormatException inner) { throw new OrderException("order 12 failed", inner); } // outer
    }

    static void Exceptions()
    {
        Blocked(Start("handler", () =>
        {
            try { Parse(); }
            catch (FormatException)
            {
                try { Order(); }
                catch (OrderException order)
                {
                    try { throw new AggregateException(order, new TimeoutException("too late")); }
                    catch (AggregateException) { Never.WaitOne(); }
                }
            }
        }));
    }

    static void Rethrow()
    {
        try { Parse(); }
        catch (FormatException) { throw; }
    }

    static void Null() => Start("reader", () => ((string)null).Trim()).Join(); // null

    static async void Forget()
    {
        await Task.Yield();
        Parse();
    }

    static void AsyncVoid()
    {
        Forget();
        Never.WaitOne();
    }

    static void Pooled()
    {
        ThreadPool.QueueUserWorkItem(_ => Parse());
        Never.WaitOne();
    }

    static void Waited() => Task.Run(Parse).Wait();

    class Careless
    {
        ~Careless() => Parse();
    }

    static void Finalized()
    {
        Start("maker", () => new Careless()).Join();
        GC.Collect();
        Never.WaitOne();
    }

    static int Descend(int depth) => Relay(depth + 1) + 1;

    static int Relay(int depth) => Descend(depth) + 1;

    static void Overflow()
    {
        try { Parse(); }
        catch (FormatException) { Descend(0); }
    }

    static void FailFast()
    {
        try { Parse(); }
        catch (FormatException) { Environment.FailFast("handled"); }
    }

    static void Abort()
    {
        try { Parse(); }
        catch (FormatException) { abort(); }
    }

    static void Flood()
    {
        while (true)
            Kept.Add(new byte[4 << 20]);
    }

    static void Exhaust()
    {
        try { Flood(); }
        catch (OutOfMemoryException) { Kept.RemoveRange(Kept.Count - 2, 2); }
    }

    // All that a sound program does while it has nothing to do.
    static void Healthy()
    {
        var mailbox = new Mailbox();
        Blocked(Start("a consumer with a long name", () => { lock (mailbox) Monitor.Wait(mailbox); }));
        var counter = new Ledger();
        Blocked(Start("former waiter", () =>
        {
            lock (counter)
            {
                Start("rival", () => { lock (counter) Monitor.Pulse(counter); });
                Monitor.Wait(counter);
            }
            Never.WaitOne();
        }));
        Blocked(Start("keeper", () => { lock (Kept) Never.WaitOne(); }));
        static async Task Consume()
        {
            await Items.WaitAsync();
            Room.Release();
        }
        Kept.AddRange([Query(), Query(), Query()]);
        for (int i = 0; i < 20; i++)
            Kept.AddRange([Listen(), Consume()]);
        Task.Run(() => Reply.Task.Wait());
        Task.Run(Fetch).Wait();
        try { Order(); }
        catch (OrderException) { }
    }

    static void Main(string[] troubles)
    {
        foreach (var name in troubles)
            typeof(Troubles).GetMethod(name, System.Reflection.BindingFlags.Static |
                System.Reflection.BindingFlags.NonPublic).CreateDelegate<Action>()();
        Console.WriteLine("ready");
        Console.ReadLine();
    }
}
