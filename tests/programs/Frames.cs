// Threads in known places of managed code. The first word chooses which.
using System;
using System.Collections.Generic;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Shop;

public class Order
{
    public int Number = 42;
}

public enum Care
{
    None,
    Cold
}

public struct Point
{
    public long X, Y, Z;
}

public class Shelf<T>
{
    public void Hold(T item, int count, double weight, string label, Point where, ref int counter)
    {
        long total = count * 1000L;
        bool urgent = true;
        Care care = Care.Cold;
        {
            int ended = 5;
            total += ended;
        }
        var orders = new List<T> { item };
        Program.Park(); // HOLD
        GC.KeepAlive(orders);
    }
}

public interface IStep
{
    long Next(long value);
}

public class Doubler : IStep
{
    public long Next(long value) => value * 2 + 1;
}

public class Halver : IStep
{
    public long Next(long value) => value / 2;
}

public static unsafe class Program
{
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    static readonly object Gate = new();
    static object kept;
    static long sum;

    [DllImport("libc")]
    static extern void qsort(int* items, nuint count, nuint size, delegate* unmanaged<int*, int*, int> compare);

    [DllImport("native")]
    static extern void* make(int size);

    [DllImport("native")]
    static extern void drop(void* block);

    [DllImport("native")]
    static extern void poke(void* block, int offset);

    [MethodImpl(Apart)]
    public static void Park()
    {
        Thread.Sleep(Timeout.Infinite); // PARK
        sum++;
    }

    static void Stock()
    {
        int counter = 9;
        new Shelf<Order>().Hold(new Order(), 7, 2.5, "fragile", new Point { X = 1 }, ref counter); // STOCK
    }

    [UnmanagedCallersOnly]
    static int Compare(int* left, int* right)
    {
        Park(); // COMPARE
        return 0;
    }

    static void Sort()
    {
        int* items = stackalloc int[2 + (int)sum];
        qsort(items, 2, 4, &Compare); // SORT
    }

    static void Recover()
    {
        try
        {
            Console.WriteLine(((Order)kept).Number);
        }
        catch (NullReferenceException)
        {
            Park(); // RECOVER
        }
    }

    static void Generate()
    {
        var method = new DynamicMethod("Generated", null, null);
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Call, typeof(Program).GetMethod("Park"));
        code.Emit(OpCodes.Ldc_I4_0);
        code.Emit(OpCodes.Pop);
        code.Emit(OpCodes.Ret);
        method.CreateDelegate<Action>()(); // GENERATE
    }

    [MethodImpl(Apart)]
    static long Leaf(long value) => value ^ 5;

    [MethodImpl(Apart)]
    static long Middle(IStep step, long value)
    {
        kept = step;
        return step.Next(Leaf(value)) + value;
    }

    [MethodImpl(Apart)]
    static void Spin()
    {
        IStep[] steps = { new Doubler(), new Halver() };
        for (long i = 0; ; i++)
            sum += Middle(steps[i & 1], i);
    }

    [MethodImpl(Apart)]
    static void Audit()
    {
        lock (Gate)
            Park();
    }

    [MethodImpl(Apart)]
    static void Pay()
    {
        lock (Gate) // PAY
            sum++;
    }

#if !NET8
    static readonly Lock Till = new();

    [MethodImpl(Apart)]
    static void Count()
    {
        lock (Till)
            Park();
    }

    [MethodImpl(Apart)]
    static void Refund()
    {
        lock (Till) // REFUND
            sum++;
    }
#endif

    static void Start(ThreadStart work, bool blocks = true)
    {
        var thread = new Thread(work) { Name = work.Method.Name, IsBackground = true };
        thread.Start();
        while (blocks && (thread.ThreadState & ThreadState.WaitSleepJoin) == 0)
            Thread.Sleep(1);
    }

    [MethodImpl(Apart)]
    static void LoseOne() => make(24); // ONE

    [MethodImpl(Apart)]
    static void LoseTwo() => make(24); // TWO

    // Once it is optimized, it keeps no frame pointer, and has `late` in a register that a call destroys.
    [MethodImpl(Apart)]
    static void Relay(Action work, long early, long late)
    {
        sum += late;
        Call(work);
        sum += early;
    }

    [MethodImpl(Apart)]
    static void Call(Action work)
    {
        work();
        sum++;
    }

    static void Relayed() => Relay(Park, 1234, 5678);

    [MethodImpl(Apart)]
    static void Misuse(string how)
    {
        void* block = make(24); // MAKE
        drop(block); // DROP
        poke(how == "crash" ? null : block, 8); // POKE
    }

    public static int Main(string[] words)
    {
        switch (words[0])
        {
        case "parked":
            foreach (ThreadStart work in new ThreadStart[] { Stock, Sort, Recover, Generate, Relayed, Audit, Pay, Pay })
                Start(work);
#if !NET8
            foreach (ThreadStart work in new ThreadStart[] { Count, Refund, Refund })
                Start(work);
#endif
            using (var done = new ManualResetEventSlim())
            {
                ThreadPool.QueueUserWorkItem(_ => done.Set());
                done.Wait();
            }
            break;
        case "spin":
            Start(Spin, blocks: false);
            while (Volatile.Read(ref sum) == 0)
                Thread.Sleep(1);
            break;
        case "null":
            try
            {
                return ((Order)kept).Number;
            }
            catch (NullReferenceException)
            {
                GC.Collect();
                Console.WriteLine("caught");
                return 7;
            }
        case "leak":
            LoseOne();
            LoseTwo();
            return 0;
        case "hoard":
            LoseOne();
            break;
        case "relay":
            Relay(LoseOne, 1, 2);
            return 0;
        default:
            Misuse(words[0]); // MISUSE
            return 0;
        }
        Console.WriteLine("ready");
        Console.In.ReadToEnd();
        return 0;
    }
}
