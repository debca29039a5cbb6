// A heap with one of each kind of root and reference. Its argument names a disease to add.
using System;
using System.Collections.Generic;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Shop
{
    class Order { public long Id; public Order Next; public string Note; }
    class OnStack { }
    class InHandle { }
    class InThreadStatic { }
    class InStruct { }
    class Key { }
    class Dependent { }
    class Garbage { }
    class Locked { }
    class Waiting { ~Waiting() { } }
    class Registered { ~Registered() { } }
    class Forgotten { public byte[] Data = new byte[16]; }
    class Listener { byte[] data = new byte[4000]; public void Hear() { } }
    class Till { public event Action Rung; }
    class Wrapper { IntPtr memory = Marshal.AllocHGlobal(4321); }
    class Victim { public object Field = new object(); }
    struct Tiny<T> { }
    struct Pair { public long Before; public object First; public long Between; public object Second; }

    class Blocker
    {
        public static readonly ManualResetEventSlim Entered = new();
        ~Blocker() { Entered.Set(); Thread.Sleep(Timeout.Infinite); }
    }

    static class Store
    {
        public static List<Order> Orders = new();
        public static Pair[] Pairs = new Pair[3];
        public static Wrapper Wrapper = new();
        public static Key Key = new();
        public static ConditionalWeakTable<Key, Dependent> Table = new();
        public static Registered Registered = new();
        public static byte[] Large = new byte[100_000], Pinned = GC.AllocateArray<byte>(12_345, pinned: true);
        public static List<object> Kept = new();
        public static event Action Changed;
        [ThreadStatic] public static InThreadStatic Own;
    }

    static class Program
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Fill(int orders)
        {
            for (int i = 0; i < orders; i++)
                Store.Orders.Add(new Order { Id = i, Note = new string('x', i % 7 + 1) });
            Store.Pairs[2].Second = new InStruct();
            Store.Table.Add(Store.Key, new Dependent());
            Store.Own = new InThreadStatic();
            GCHandle.Alloc(new InHandle());
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Drop<T>(int count) where T : new()
        {
            for (int i = 0; i < count; i++)
                new T();
        }

        static void BlockFinalizer()
        {
            Drop<Blocker>(1);
            GC.Collect();
            Blocker.Entered.Wait();
            Drop<Waiting>(5);
            GC.Collect();
        }

        // Keeps one small buffer pinned in every few hundred kilobytes.
        static void Pin()
        {
            var all = new List<byte[]>();
            for (int i = 0; i < 100_000; i++) {
                all.Add(new byte[1000]);
                if (i % 200 == 0)
                    Store.Kept.Add(GCHandle.Alloc(all[i], GCHandleType.Pinned));
            }
        }

        static void Riddle(int big, int small, bool pinned)
        {
            var all = new List<byte[]>();
            for (int i = 0; i < 100_000_000 / big; i++) {
                all.Add(GC.AllocateArray<byte>(big, pinned));
                Store.Kept.Add(GC.AllocateArray<byte>(small, pinned));
            }
        }

        static void Subscribe(Till till)
        {
            Store.Kept.Add(till);
            for (int i = 0; i < 2000; i++)
                till.Rung += new Listener().Hear;
        }

        static void Vary()
        {
            Type type = typeof(byte);
            for (int i = 0; i < 120; i++) {
                type = i % 2 == 0 ? type : type.MakeArrayType();
                Type holder = typeof(Tiny<>).MakeGenericType(i % 2 == 0 ? type.MakeArrayType(2) : type);
                for (int length = 0; length < 300; length++)
                    Store.Kept.Add(Array.CreateInstance(holder, length));
            }
        }

        static void Emit()
        {
            for (int i = 0; i < 600; i++)
                AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Made"), AssemblyBuilderAccess.Run)
                    .DefineDynamicModule("Made").DefineType("Made").CreateType();
        }

        static unsafe void Corrupt(bool type)
        {
            var victim = new Victim();
            Store.Kept.Add(victim);
            (*(long**)Unsafe.AsPointer(ref victim))[type ? 0 : 1] = 0x4141414140;
        }

        static void Age(object[] between)
        {
            object[] chain = null;
            for (int i = 0; i < between.Length; i++) {
                chain = new object[] { chain };
                between[i] = new object();
            }
            GC.Collect(1);
            GC.Collect(1);
            GC.KeepAlive(chain);
        }

        // Old garbage that refers to other garbage, which a collection in the background turns into free space.
        static void Sweep()
        {
            for (;;) {
                var between = new object[200_000];
                Age(between);
                long index = GC.GetGCMemoryInfo(GCKind.Background).Index;
                GC.Collect(2, GCCollectionMode.Forced, blocking: false);
                SpinWait.SpinUntil(() => GC.GetGCMemoryInfo(GCKind.Background).Index != index, 200);
                GC.KeepAlive(between);
            }
        }

        static void Catch(string disease)
        {
            switch (disease) {
            case "finalizer": BlockFinalizer(); break;
            case "static": for (int i = 0; i < 20_000; i++) Store.Kept.Add(new byte[4000]); break;
            case "event": for (int i = 0; i < 20_000; i++) Store.Changed += new Listener().Hear; break;
            case "publisher": Subscribe(new Till()); break;
            case "native": for (int i = 0; i < 10; i++) Marshal.AllocHGlobal(54_321); break;
            case "pixels": for (int i = 0; i < 20_000; i++) Marshal.WriteByte(Marshal.AllocHGlobal(2000), 1); break;
            case "sizes": Vary(); break;
            case "handles": for (int i = 0; i < 20_000; i++) GCHandle.Alloc(new Forgotten()); break;
            case "pins": Pin(); break;
            case "large": Riddle(2_000_000, 90_000, pinned: false); break;
            case "buffers": Riddle(500_000, 4000, pinned: true); break;
            case "assemblies": Emit(); break;
            case "sweep": new Thread(Sweep) { IsBackground = true }.Start(); break;
            }
        }

        static void Main(string[] words)
        {
            Fill(words.Length > 1 ? int.Parse(words[1]) : 1000);
            Catch(words[0]);
            GC.Collect();
            var local = new OnStack();
            var locked = new Locked();
            Drop<Garbage>(7);
            lock (locked) {
                Console.WriteLine("ready");
                while (words[0] == "collect")
                    GC.Collect();
                for (string line; (line = Console.ReadLine()) != null; Console.WriteLine("done"))
                    if (line == "grow")
                        Grow();
                    else
                        Corrupt(line == "type");
            }
            GC.KeepAlive(local);
        }

        static void Grow()
        {
            for (int i = 0; i < 200_000; i++)
                Store.Orders.Add(new Order());
        }
    }
}
