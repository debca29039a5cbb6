// Methods whose code is worth looking at. It prints a line once Total has been optimized, and ends with its input.
using System;
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Shop
{
    class Promotions : EventListener
    {
        public static volatile bool Seen;

        protected override void OnEventSourceCreated(EventSource source)
        {
            if (source.Name == "Microsoft-Windows-DotNETRuntime")
                EnableEvents(source, EventLevel.Verbose, (EventKeywords)0x10);
        }

        protected override void OnEventWritten(EventWrittenEventArgs what)
        {
            int name = what.PayloadNames == null ? -1 : what.PayloadNames.IndexOf("MethodName");
            int flags = name < 0 ? -1 : what.PayloadNames.IndexOf("MethodFlags");
            if (flags >= 0 && (string)what.Payload[name] == "Total" && ((uint)what.Payload[flags] >> 7 & 7) == 4)
                Seen = true;
        }
    }

    class Box<T>
    {
        public string Show() => typeof(T).Name;
    }

    class Order
    {
        static int made;
        static readonly string Title = "orders";

        [MethodImpl(MethodImplOptions.NoInlining)]
        static int Weigh(string label) => label.Length;

        static int Weigh(int grams) => grams;

        [MethodImpl(MethodImplOptions.NoInlining)]
        public static int Total(int kind)
        {
            made++;
            switch (kind)
            {
                case 0: return Weigh("Hello, world!"); // greeting
                case 1: return made * 3;
                case 2: return Weigh(new Order().ToString());
                case 3: return made ^ 77;
                case 4: return made / 5;
                case 5: throw new InvalidOperationException("five");
                default: return -1;
            }
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        public static int Guarded(int kind)
        {
            try { return Total(kind); }
            catch (InvalidOperationException) { return Weigh("caught"); }
        }

        public static void Never() => Console.WriteLine(Weigh(1));

        static object Wrap<T>(T item) => item;

        static void Main()
        {
            Func<int, int> next = number => number + 1;
            Wrap(next((Title + new Box<int>().Show() + new Box<string>().Show()).Length));
            using (new Promotions())
                for (int i = 0; !Promotions.Seen; i++, Thread.Yield())
                    Guarded(i % 5);
            Console.WriteLine("ready");
            Console.ReadLine();
        }
    }
}
