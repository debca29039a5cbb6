// Objects and methods of many shapes, for the commands that show them.
using System;
using System.Collections.Generic;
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

    class Entity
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

        [MethodImpl(MethodImplOptions.NoInlining)]
        public int Total(int kind)
        {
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

    static class Program
    {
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
            Entity.Made++;
            GC.Collect();
            unsafe { Console.WriteLine($"{(ulong)*(nint*)Unsafe.AsPointer(ref order):x}"); }
            Console.In.Read();
            GC.KeepAlive(order);
        }
    }
}
