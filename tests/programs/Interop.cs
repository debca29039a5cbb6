// P/Invokes into interop_native.c. The class of a declaration is the verdict that it must get.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;
using Microsoft.Win32.SafeHandles;
using static Library;

#if RAW
[assembly: DisableRuntimeMarshalling]
#endif

static class Library { public const string Name = "interop_native"; }

struct Point { public int X, Y; }
struct Vector { public float X, Y; }
struct Large { public long A, B, C; }
struct Pair<T> { public T A, B; }
struct Label
{
    public bool On;
    [MarshalAs(UnmanagedType.ByValTStr, SizeConst = 6)] public string Name;
    [MarshalAs(UnmanagedType.ByValArray, SizeConst = 3)] public short[] Codes;
}
[StructLayout(LayoutKind.Sequential, Pack = 1)] struct Packed { public byte Tag; public int Value; }
struct Unpacked { public byte Tag; public int Value; }
[StructLayout(LayoutKind.Explicit)] struct Either { [FieldOffset(0)] public int Whole; [FieldOffset(0)] public float Real; }
unsafe struct Fixed { public fixed float Values[4]; }
[InlineArray(4)] struct Inline { float first; }
enum Color { Red }
enum WideColor : long { Red }
delegate int Transform(int value);
abstract class Descriptor() : SafeHandleMinusOneIsInvalid(true);

static unsafe class Match
{
    [DllImport(Name)] public static extern int add(int a, int b);
    [DllImport(Name, EntryPoint = "add")] public static extern void Ignored(int a, int b);
    [DllImport(Name, EntryPoint = "add")] public static extern bool Widened(byte a, bool b);
    [DllImport(Name)] public static extern CLong widen(CLong value);
    [DllImport(Name)] public static extern nint widen(nuint value);
    [DllImport(Name)] public static extern NFloat halve(double value);
    [DllImport(Name)] [return: MarshalAs(UnmanagedType.U1)] public static extern bool is_odd(int value);
    [DllImport(Name)] public static extern int take_bool(bool flag);
    [DllImport(Name, EntryPoint = "add")] public static extern int Descriptors(SafeFileHandle a, Descriptor b);
    [DllImport(Name)] public static extern int take_char(char letter);
    [DllImport(Name, CharSet = CharSet.Unicode)] public static extern char next_unit(char unit);
    [DllImport(Name)] public static extern int take_pointer(string text);
    [DllImport(Name)] public static extern int take_pointer(StringBuilder text);
    [DllImport(Name)] public static extern int take_pointer(out double value);
    [DllImport(Name)] public static extern int take_pointer(in Large value);
    [DllImport(Name)] public static extern int take_pointer(float[] values);
    [DllImport(Name)] public static extern int take_pointer(SafeFileHandle handle);
    [DllImport(Name)] public static extern int take_pointer(HandleRef handle);
    [DllImport(Name)] public static extern int take_pointer(Transform function);
    [DllImport(Name)] public static extern int take_pointer(delegate* unmanaged<int, void> function);
    [DllImport(Name)] public static extern int take_pointer([MarshalAs(UnmanagedType.LPStruct)] Guid id);
    [DllImport(Name)] public static extern int take_color(Color color);
    [DllImport(Name)] public static extern int take_color(Environment.SpecialFolder foreign);
    [DllImport(Name, PreserveSig = false)] public static extern long store(int value);
    [DllImport(Name)] public static extern int sum(int count, int first, string second);
    [DllImport(Name)] public static extern Point mirror(Point point);
    [DllImport(Name)] public static extern long mirror(long point);
    [DllImport(Name)] public static extern float dot(System.Numerics.Vector2 vector);
    [DllImport(Name)] public static extern Large make_large(int seed);
    [DllImport(Name)] public static extern nuint measure(byte* text, nuint length);
    [DllImport(Name)] public static extern int take_label(Label label);
    [DllImport(Name)] public static extern int take_packed(Packed packed);
    [DllImport(Name)] public static extern int take_either(Either either);
    [DllImport(Name)] public static extern float take_floats(Fixed floats);
    [DllImport(Name)] public static extern float take_floats(Inline floats);
    [DllImport(Name)] public static extern int take_bits(uint bits);
    [DllImport(Name)] public static extern int take_guid(Guid id);
    [DllImport("renamed", EntryPoint = "add")] public static extern int Resolved(int a, int b);

    [DllImport(Name)] public static extern string static_name();
    [DllImport(Name, EntryPoint = "static_name")] public static extern IntPtr StaticPointer();
    [DllImport(Name)] public static extern string fresh_name();
    [DllImport(Name)] public static extern string kept_name();
    [DllImport(Name)] public static extern void consume(string text);
    [DllImport(Name)] public static extern void consume(byte[] text);
    [DllImport(Name)] public static extern void consume(IntPtr text);
    [DllImport(Name)] public static extern void free_twice();
    [DllImport(Name)] public static extern void free_local();
    [DllImport(Name)] public static extern void remember(Transform function);
    [DllImport(Name)] public static extern int call_back(int value);
    [DllImport(Name)] public static extern void fill(byte[] buffer, nuint size);
    [DllImport(Name)] public static extern void crash();
}

static class Mismatch
{
    [DllImport(Name)] public static extern int add(int a);
    [DllImport(Name)] public static extern int add(int a, int b, int c);
    [DllImport(Name)] public static extern long widen(int value);
    [DllImport(Name)] public static extern int widen(long value);
    [DllImport(Name)] public static extern double halve(float value);
    [DllImport(Name)] public static extern double halve(long value);
    [DllImport(Name)] public static extern bool is_odd(int value);
    [DllImport(Name)] public static extern char next_unit(char unit);
    [DllImport(Name)] public static extern int take_pointer(int handle);
    [DllImport(Name)] public static extern int take_pointer(Large value);
    [DllImport(Name)] public static extern int take_color(WideColor color);
    [DllImport(Name)] public static extern int nothing();
    [DllImport(Name)] public static extern int add(StringBuilder a, int b);
    [DllImport(Name, PreserveSig = false)] public static extern long store(int value, out long result);
    [DllImport(Name)] public static extern int sum();
    [DllImport(Name)] public static extern float dot(Point point);
    [DllImport(Name)] public static extern void make_large(int seed);
    [DllImport(Name)] public static extern int take_packed(Unpacked packed);
    [DllImport(Name)] public static extern double precise();
}

static class Unknown
{
    [DllImport(Name)] public static extern int sum(int count, double first);
    [DllImport(Name)] public static extern Point mirror(Pair<int> point);
    [DllImport(Name)] public static extern int old_style(double value);
    [DllImport(Name)] public static extern int other_name(int a);
    [DllImport(Name)] public static extern int add(SafePipeHandle not_loaded, int b);
    [DllImport(Name)] public static extern int in_assembly(int a);
    [DllImport(Name)] public static extern int no_such_function();
    [DllImport("no_such_library")] public static extern int absent();
    [DllImport("needy")] public static extern int needy();
    [DllImport("libc")] public static extern nuint strlen(string text);
}

// The agent replaces these. Their verdict depends on whether libc's debug file is installed.
static class Libc
{
    [DllImport("libc")] public static extern int open(string path, int flags);
    [DllImport("libc")] public static extern int close(int descriptor);
}

static class Program
{
    static Transform kept;

    static void Try(Action action)
    {
        try { action(); } catch (TypeLoadException error) { Console.WriteLine(error.GetType().Name); }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Register(bool keep)
    {
        int step = Environment.ProcessId;
        Transform function = value => value + step;
        kept = keep ? function : null;
        Match.remember(function);
    }

    static void CallBack(bool keep)
    {
        Register(keep);
        for (int i = 0; i < 3; i++) {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
        Match.call_back(1); // CALL_BACK
    }

    static void Fill(nuint size, bool collect)
    {
        var buffers = new byte[3][];
        for (int i = 0; i < buffers.Length; i++)
            buffers[i] = new byte[104];
        Match.fill(buffers[1], size);
        if (collect)
            GC.Collect();
        else
            Match.crash();
        GC.KeepAlive(buffers);
    }

    static void Innocent()
    {
        Match.add(1, 2);
        Match.widen((nuint)1);
        Match.Resolved(1, 2);
        Match.take_label(new Label { Name = "a", Codes = new short[3] });
        Unknown.strlen("four");
        Libc.close(Libc.open("/dev/null", 0));
        Match.fresh_name();
        Marshal.PtrToStringUTF8(Match.StaticPointer());
        Match.consume(Marshal.StringToCoTaskMemUTF8("given"));
        NativeLibrary.TryLoad("no_such_library", typeof(Program).Assembly, null, out _);
        IntPtr library = NativeLibrary.Load(Name, typeof(Program).Assembly, null);
        NativeLibrary.TryGetExport(library, "no_such_function", out _);
        NativeLibrary.GetExport(library, "nothing");
        Try(() => Type.GetType("NoSuchType", true));
        CallBack(true);
    }

    static void Main(string[] words)
    {
        NativeLibrary.SetDllImportResolver(typeof(Program).Assembly,
                                           (name, assembly, path) => name == "renamed" ? NativeLibrary.Load(Name, assembly, path) : 0);
        switch (words[0]) {
        case "wait":
            Console.WriteLine(Match.Resolved(1, 2) + System.Numerics.Vector2.One.X);
            Console.ReadLine();
            break;
        case "innocent":
            Innocent();
            break;
        case "missing":
            for (int i = 0; i < 2; i++)
                Try(() => Unknown.absent()); // ABSENT
            Try(() => Unknown.needy()); // NEEDY
            Try(() => Unknown.no_such_function()); // NO_FUNCTION
            break;
        case "mismatch":
            Match.widen((nuint)1);
            Mismatch.widen(1); // NARROW
            Mismatch.is_odd(2); // TRUTH
            break;
        case "frees":
            Match.static_name(); // STATIC
            Match.consume("short"); // STACK
            Match.consume(new string('x', 1000)); // LONG
            Marshal.FreeHGlobal(Match.StaticPointer()); // FOREIGN
            Match.consume(new byte[8]); // PINNED
            IntPtr block = Marshal.AllocHGlobal(8);
            Marshal.FreeHGlobal(block); // ONCE
            Marshal.FreeHGlobal(block); // TWICE
            break;
        case "kept":
            Match.kept_name(); // KEPT_FIRST
            Match.kept_name(); // KEPT_AGAIN
            break;
        case "own-stack":
            Match.free_local();
            break;
        case "native":
            Match.free_twice();
            break;
        case "collected":
            CallBack(false);
            break;
        case "overrun":
        case "overrun-collect":
            Fill(136, words[0] != "overrun");
            break;
        case "crash":
            Fill(104, false);
            break;
        }
        Console.WriteLine("done");
    }
}
