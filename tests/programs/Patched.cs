// A program to be patched. For each line of input it does one thing, and then prints ".".
using System;
using System.Runtime.CompilerServices;
using System.Threading;

static class Patched
{
    static string kept;
    static object[] litter = new object[1000];

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Hello() => Console.WriteLine("Hello, world!");

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Twin() => Console.WriteLine("Hello, world!");

    [MethodImpl(MethodImplOptions.NoInlining)]
    static string Text() => "short text";

    [MethodImpl(MethodImplOptions.NoInlining)]
    static string Show(object value) => value.ToString();

    static void Collect()
    {
        var weak = new WeakReference(kept);
        lock (kept)
        {
            RuntimeHelpers.GetHashCode(kept);
            for (int i = 0; i < 100000; i++)
                litter[i % litter.Length] = new object[] { kept, i };
            GC.Collect(0);
            GC.Collect(2, GCCollectionMode.Forced, false);
            GC.Collect(2, GCCollectionMode.Forced, true, true);
        }
        Console.WriteLine(((object[])litter[0])[0] + " " + weak.IsAlive + " " + kept.Length);
    }

    static void Toil()
    {
        for (int i = 0; ; i = (i + 1) % litter.Length)
        {
            string text = Text();
            litter[i] = new object[] { text };
            if (text + "!" != "short text!" && text + "!" != "a text that is a good deal longer!")
                Environment.FailFast(text);
        }
    }

    static void Main()
    {
        Console.WriteLine(Environment.ProcessId);
        for (string line; (line = Console.ReadLine()) != null; Console.WriteLine("."))
        {
            if (line == "hello")
                Hello();
            else if (line == "twin")
                Twin();
            else if (line == "keep")
                kept = Text();
            else if (line == "collect")
                Collect();
            else if (line == "heat")
                while (Text().Length != 10)
                    Thread.Yield();
            else if (line == "busy")
                new Thread(Toil) { IsBackground = true }.Start();
            else if (line == "truth")
                Console.WriteLine(Show(true));
        }
    }
}
