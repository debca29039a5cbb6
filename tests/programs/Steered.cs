// Calls a method, and throws, once for each line of its input; with "once", without any.
using System;
using System.Runtime.CompilerServices;

namespace Shop;

public class SoldOut : InvalidOperationException { }

public static class Till
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Ring(int cents)
    {
        return cents + 1; // RING
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static T Echo<T>(T value) => value;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Attempt(Exception exception)
    {
        try {
            throw exception; // THROW
        } catch (Exception) {
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Stumble(string text)
    {
        try {
            Ring(text.Length); // NULL
        } catch (NullReferenceException) {
        }
    }

    static void Serve()
    {
        Echo(Ring(41));
        Attempt(new FormatException());
        Attempt(new SoldOut());
        Stumble(null);
    }

    public static int Main(string[] words)
    {
        if (words.Length > 0) {
            Serve();
            return 5;
        }
        Console.WriteLine("ready");
        while (Console.ReadLine() is string line) {
            while (line == "spin")
                Ring(1);
            Serve();
            Console.WriteLine("alive");
        }
        return 0;
    }
}
