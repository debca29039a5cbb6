// LibraryImport declarations for interop_cxx.cc. The class of a declaration is the verdict that it must get.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using Microsoft.Win32.SafeHandles;
using static System.Runtime.InteropServices.UnmanagedType;
using static Library;

[assembly: DisableRuntimeMarshalling]

static class Library { public const string Name = "interop_cxx"; }

enum Mode : byte { Slow }
enum Wide : long { None }
enum Color { Red }
struct Point { public int X, Y; }
struct Flags { public bool On; public Mode Mode; public char Unit; }
struct Large { public long A, B, C; }
struct Floats { public float First, Second; }
struct Derived { public int X, Y, Z; }
struct Lanes { public float A, B, C, D; }

static partial class Match
{
    [LibraryImport(Name)] public static partial void start();
    [LibraryImport(Name, SetLastError = true)] public static partial void stop();
    [LibraryImport(Name)] public static partial nint cart_new();
    [LibraryImport(Name)] public static partial int cart_add(nint cart, in int price);
    [LibraryImport(Name, EntryPoint = "_ZNK4shop4Cart5totalEi")] public static partial int Total(nint cart, int extra);
    [LibraryImport(Name)] public static partial int take_moved(ref Point point);
    [LibraryImport(Name)] [return: MarshalAs(U1)] public static partial bool negate([MarshalAs(U1)] bool flag);
    [LibraryImport(Name, EntryPoint = "negate")] [return: MarshalAs(I1)] public static partial bool Negate([MarshalAs(Bool)] bool flag);
    [LibraryImport(Name, EntryPoint = "take_flag", SetLastError = true)] public static partial int Negate(int flag);
    [LibraryImport(Name, EntryPoint = "_ZN4shop7add_allIJiiEEElDpT_")] public static partial long AddAll(int a, int b);
    [LibraryImport(Name)] public static partial int take_flag([MarshalAs(Bool)] bool flag);
    [LibraryImport(Name)] public static partial Mode next_mode(Mode mode);
    [LibraryImport(Name)] public static partial int take_wide(Wide wide);
    [LibraryImport(Name)] public static partial int take_color(Color color);
    [LibraryImport(Name, StringMarshalling = StringMarshalling.Utf16)] public static partial char next_unit(char unit);
    [LibraryImport(Name)] public static partial int take_descriptor(SafeFileHandle file);
    [LibraryImport(Name, StringMarshalling = StringMarshalling.Utf8)] public static partial nuint length_of(string text);
    [LibraryImport(Name)] public static partial nuint size_of(nint text);
    [LibraryImport(Name)] public static partial int add_up(ReadOnlySpan<int> items, int count);
    [LibraryImport(Name)] public static partial int add_up(int[] items, int count);
    [LibraryImport(Name)] public static partial double halve(double value);
    [LibraryImport(Name)] public static partial Point mirror(Point point);
    [LibraryImport(Name)] public static partial int take_flags(Flags flags);
    [LibraryImport(Name)] public static partial float dot(Floats pair);
    [LibraryImport(Name)] public static partial Large make_large(int seed);
    [LibraryImport(Name)] public static partial void make_large(out Large result, int seed);
    [LibraryImport(Name, StringMarshalling = StringMarshalling.Utf8)] public static partial string static_name();
}

static partial class Mismatch
{
    [LibraryImport(Name)] public static partial void start(int level);
    [LibraryImport(Name)] public static partial int stop();
    [LibraryImport(Name)] public static partial int cart_add(nint cart, int price);
    [LibraryImport(Name, EntryPoint = "_ZNK4shop4Cart5totalEi")] public static partial int Total(int extra);
    [LibraryImport(Name)] [return: MarshalAs(Bool)] public static partial bool negate([MarshalAs(U1)] bool flag);
    [LibraryImport(Name, SetLastError = true)] public static partial byte negate(int flag);
    [LibraryImport(Name)] public static partial Color next_mode(Mode mode);
    [LibraryImport(Name)] public static partial int take_wide(Color wide);
    [LibraryImport(Name)] public static partial SafeFileHandle give_descriptor();
    [LibraryImport(Name)] public static partial void make_large(out Large result, double seed);
    [LibraryImport(Name)] public static partial void make_large(int seed, out Large result);
}

static partial class Unknown
{
    [LibraryImport(Name)] public static partial int take_derived(Derived derived);
    [LibraryImport(Name)] public static partial int take_owner(ref nint owner);
    [LibraryImport(Name)] public static partial int take_holder(ref nint holder);
    [LibraryImport(Name)] public static partial void make_owner(out nint owner, int value);
    [LibraryImport(Name)] public static partial float take_lanes(Lanes lanes);
    [LibraryImport(Name)] public static partial int after_tag(int value);
    [LibraryImport(Name)] public static partial int take_member(nint function, nint adjustment);
}

static class Program
{
    static void Main(string[] words)
    {
        Match.start();
        Match.stop();
        Match.Total(Match.cart_new(), 1);
        Match.Negate(true);
        Match.length_of("text");
        Match.make_large(out _, 1);
        using (var file = System.IO.File.OpenHandle("/dev/null"))
            Match.take_descriptor(file);
        if (words[0] == "faults") {
            Mismatch.negate(true); // TRUTH
            Match.static_name(); // STATIC
        }
        Console.WriteLine("done");
        if (words[0] == "wait")
            Console.ReadLine();
    }
}
