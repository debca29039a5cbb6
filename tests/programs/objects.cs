// Objects and methods of many shapes, for the commands that show them.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;

[assembly: System.Reflection.AssemblyVersion("1.2.3.4")]

namespace Shop
{
    enum Status : short { Lost = -1, Open, Paid, Sent }

    [Flags]
    enum Care { None, Fragile = 1, Cold = 4 }

    struct Point
    {
        public int X;
        public double Y;
        public string Label;
    }

    public class Entity
    {
        public long Id = -5000000000;
        public static int Made = 41;
    }

    class Cache<T>
    {
        public static int Hits;
        public static T Last;
    }

    class Order : Entity
    {
        public string Customer = "Zo\u00eb \u001b[31m";
        public Status Status = Status.Sent;
        public Care Care = Care.Fragile | Care.Cold;
        public bool Urgent = true;
        public char Grade = 'B';
        public float Weight = 1.5f;
        public ulong Serial = ulong.MaxValue;
        public object Nothing;
        public Point Place = new Point { X = 7, Y = 0.1, Label = "dock" };
        public List<string> Items = new List<string>(16) { "nail", "screw" };
        public Dictionary<string, int> Stock = new Dictionary<string, int> { ["a"] = 1, ["gone"] = 2, ["c"] = 3 };
        public int[,] Grid = { { 1, 2, 3 }, { 4, 5, 6 } };
        public Point[] Route = { new Point { X = 1 }, new Point { X = 2, Label = "end" } };
        public Cache<string> Cache = new Cache<string>();
        public string[] Copies = new string[300];
        public static string Motto = "in stock";
        public static Point Origin = new Point { X = 99 };
        [ThreadStatic] public static int Depth;
        [ThreadStatic] public static string Clerk;

        [MethodImpl(MethodImplOptions.NoInlining)]
        public int Total(int kind)
        { // total
            try
            {
                switch (kind)
                {
                    case 0: return Items.Count;
                    case 1: return Array.Empty<Point>().Length;
                    case 2: return Customer.IndexOf("needle");
                }
                return -100000;
            }
            catch (InvalidOperationException)
            {
                return Made;
            }
            finally
            {
                Weight = 1.5f;
            }
        }

        public void NeverCalled() { }
    }

    static class Shelf
    {
        public static Queue<int> Waiting = new Queue<int>(new[] { 1, 2, 3, 4 });
        public static Stack<object> Pile = new Stack<object>(new object[] { 1.25, Status.Lost, null, (Care)8 });
        public static HashSet<long> Seen = new HashSet<long> { 5, 6, 7 };
        public static List<int> Many = Enumerable.Range(0, 250).ToList();
        public static Dictionary<int, Point> Empty = new Dictionary<int, Point>();
        public static Array Years = Array.CreateInstance(typeof(byte), new[] { 2 }, new[] { 2025 });
        public static Func<int> Answer;
        public static object Lasting, Fleeting, Batch, Listed;
    }

    static class Program
    {
        static object Emit(string name, AssemblyBuilderAccess access)
        {
            var module = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName(name), access).DefineDynamicModule(name);
            for (int i = 0; i < 300; i++) // so that the tables outgrow their first memory
                module.DefineType($"{name}.Filler{i}").CreateType();
            var type = module.DefineType($"{name}.Proxy", TypeAttributes.Public, typeof(Entity));
            type.DefineField("Target", typeof(string), FieldAttributes.Public);
            type.DefineField("Kept", typeof(object), FieldAttributes.Public | FieldAttributes.Static);
            var code = type.DefineMethod("Greet", MethodAttributes.Public, typeof(string), null).GetILGenerator();
            code.Emit(OpCodes.Ldstr, "hello");
            code.Emit(OpCodes.Ret);
            object made = Activator.CreateInstance(type.CreateType());
            made.GetType().GetField("Target").SetValue(made, made.GetType().GetMethod("Greet").Invoke(made, null));
            made.GetType().GetField("Kept").SetValue(null, new Cache<byte>());
            return made;
        }

        static void FillShelf()
        {
            Shelf.Lasting = Emit("Lasting", AssemblyBuilderAccess.Run);
            Shelf.Fleeting = Emit("Fleeting", AssemblyBuilderAccess.RunAndCollect);
            Shelf.Batch = Array.CreateInstance(Shelf.Lasting.GetType(), 2);
            Shelf.Listed = Activator.CreateInstance(typeof(List<>).MakeGenericType(Shelf.Lasting.GetType()));
            Shelf.Waiting.Enqueue(Shelf.Waiting.Dequeue());
            Shelf.Seen.Remove(6);
            var method = new DynamicMethod("Answer", typeof(int), null);
            method.GetILGenerator().Emit(OpCodes.Ldc_I4, 4242);
            method.GetILGenerator().Emit(OpCodes.Ret);
            (Shelf.Answer = method.CreateDelegate<Func<int>>())();
        }

        static void Main()
        {
            var order = new Order();
            order.Stock.Remove("gone");
            order.Total(0);
            for (int i = 0; i < order.Copies.Length; i++)
                order.Copies[i] = new string('x', 500);
            Order.Depth = Order.Origin.X - 87;
            Cache<string>.Hits = 17;
            Cache<string>.Last = Order.Motto;
            Order.Clerk = "Ann";
            FillShelf();
            Entity.Made++;
            GC.Collect();
            unsafe { Console.WriteLine($"{(ulong)*(nint*)Unsafe.AsPointer(ref order):x}"); }
            Console.In.Read();
            GC.KeepAlive(order);
        }
    }
}
