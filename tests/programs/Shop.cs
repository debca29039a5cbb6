// Runs every form of method. Each prints the name that it should get, and what the runtime's StackTrace says of it.
using System;
using System.Collections;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Text.Json;
using System.Threading.Tasks;
using Shop;
using static Witness;

if (args is ["crash"])
    new Cart<int>(1).Crash("on purpose").Wait();
Here("Program.<Main>$(string[] args)");
Action first = () => Here("Program.<Main>$(string[] args)+{lambda}()");
first();
var cart = new Cart<string>(3);
cart.Run();
Forms.Run();
Secret.Tell();

static class Witness
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Here(string name)
    {
        var frame = new StackTrace(1, true).GetFrame(0);
        var method = frame.GetMethod();
        Console.WriteLine(JsonSerializer.Serialize(new Dictionary<string, object> {
            ["function"] = name, ["token"] = method.MetadataToken, ["il"] = frame.GetILOffset(),
            ["file"] = frame.GetFileName(), ["line"] = frame.GetFileLineNumber(),
            ["mvid"] = method.Module.ModuleVersionId }));
        return 1;
    }
}

file static class Secret
{
    public static void Tell() => Here("Secret.Tell()");
}

namespace Shop
{
    class Cart<T> : IDisposable, IEnumerable<KeyValuePair<T, int>>
    {
        static Cart() => Here("Shop.Cart<T>..cctor()");

        public Cart(int size)
        {
            Here("Shop.Cart<T>..ctor(int size)");
        }

        int Count => Here("Shop.Cart<T>.get_Count()");
        int this[T key] { set => Here("Shop.Cart<T>.set_Item(T key, int value)"); }
        public static int operator -(Cart<T> cart) => Here("Shop.Cart<T>.op_UnaryNegation(Cart<T> cart)");
        void IDisposable.Dispose() => Here("Shop.Cart<T>.System.IDisposable.Dispose()");
        IEnumerator IEnumerable.GetEnumerator() => null;

        IEnumerator<KeyValuePair<T, int>> IEnumerable<KeyValuePair<T, int>>.GetEnumerator()
        {
            Here("Shop.Cart<T>.System.Collections.Generic.IEnumerable<System.Collections.Generic.KeyValuePair<T,System.Int32>>.GetEnumerator()");
            yield break;
        }

        class Line<U>
        {
            public struct Note
            {
                public static void Add<V>(T t, U u, V v, Line<V>.Note other) =>
                    Here("Shop.Cart<T>.Line<U>.Note.Add<V>(T t, U u, V v, Cart<T>.Line<V>.Note other)");
            }
        }

        async Task LoadAsync(string path)
        {
            Here("Shop.Cart<T>.LoadAsync(string path)");
            await Task.Yield();
            Here("Shop.Cart<T>.LoadAsync(string path)");
        }

        async ValueTask<U> LoadAsync<U>(U fallback, int tries)
        {
            await Task.Yield();
            Here("Shop.Cart<T>.LoadAsync<U>(U fallback, int tries)");
            return fallback;
        }

        IEnumerable<T> Items(int most)
        {
            try {
                Here("Shop.Cart<T>.Items(int most)");
                yield return default;
            } finally {
                Here("Shop.Cart<T>.Items(int most)+{finally}");
            }
        }

        async IAsyncEnumerable<T> StreamAsync(long from)
        {
            await Task.Yield();
            Here("Shop.Cart<T>.StreamAsync(long from)");
            yield return default;
        }

        int Total<U>(U unit, int tax)
        {
            int Round(double price) => tax + Here("Shop.Cart<T>.Total<U>(U unit, int tax)+Round(double price)");
            static int Pick<V>(V from) => Here("Shop.Cart<T>.Total<U>(U unit, int tax)+Pick<V>(V from)");
            async Task Save(U item)
            {
                await Task.Yield();
                Here("Shop.Cart<T>.Total<U>(U unit, int tax)+Save(U item)");
            }
            Func<T, Task> later = async item => {
                await Task.Yield();
                Here("Shop.Cart<T>.Total<U>(U unit, int tax)+{lambda}(T item)");
            };
            later(default).Wait();
            Save(unit).Wait();
            return Round(1) + Pick("");
        }

        public async Task Crash(string why)
        {
            await Task.Yield();
            Environment.FailFast(why); // crash
        }

        public void Run()
        {
            this[default] = Count + -this + Total(1.5, 2) + Items(1).ToList().Count;
            ((IDisposable)this).Dispose();
            foreach (var pair in this)
                continue;
            Line<byte>.Note.Add(default, 0, 'c', default);
            LoadAsync("").Wait();
            LoadAsync(1, 2).AsTask().Wait();
            StreamAsync(0).GetAsyncEnumerator().MoveNextAsync().AsTask().Wait();
        }
    }

    static unsafe class Forms
    {
        static void References(ref int a, out string b, in Guid c, ref readonly long d)
        {
            b = null;
            Here("Shop.Forms.References(ref int a, out string b, in Guid c, ref readonly long d)");
        }

        static void Arrays(int[] a, string[,] b, byte[][,,] c, List<int[]>[] d) =>
            Here("Shop.Forms.Arrays(int[] a, string[,] b, byte[][,,] c, List<int[]>[] d)");

        static void Pointers(void* a, char** b, delegate*<in int, out long, ref readonly bool> c, delegate* unmanaged[Cdecl]<nint> d) =>
            Here("Shop.Forms.Pointers(void* a, char** b, delegate*<in int, out long, ref readonly bool> c, delegate* unmanaged<nint> d)");

        static void Instances(Dictionary<string, List<uint>>.Enumerator a, int? b) =>
            Here("Shop.Forms.Instances(Dictionary<string, List<uint>>.Enumerator a, Nullable<int> b)");

        static void Größe(float π) => Here("Shop.Forms.Größe(float π)");

        static int Captures(int by)
        {
            int Add(int more) => by + Here("Shop.Forms.Captures(int by)+Add(int more)");
            return Add(1);
        }

        static int Overloaded(int n) => new[] { n }.Sum(x => n + Here("Shop.Forms.Overloaded(...)+{lambda}(int x)"));
        static int Overloaded(string s) => 0;

        static void Hidden()
        {
            Console.Out.Flush(); // before the hidden line
#line hidden
            Here("Shop.Forms.Hidden()");
#line default
        }

        static void AllHidden()
#line hidden
        {
            Here("Shop.Forms.AllHidden()");
        }
#line default

        static void Documents()
        {
            Here("Shop.Forms.Documents()");
#line 70000 "Page.cshtml"
            Here("Shop.Forms.Documents()");
#line 3 "Layout.cshtml"
            Here("Shop.Forms.Documents()");
#line default
            Here("Shop.Forms.Documents()");
        }

        public static void Run()
        {
            int number = 0;
            long wide = 0;
            References(ref number, out _, default, in wide);
            Arrays(null, null, null, null);
            Pointers(null, null, null, null);
            Instances(default, null);
            Größe(Captures(1) + Overloaded(1));
            Hidden();
            AllHidden();
            Documents();
        }
    }
}
