// Holds as many objects as its argument says, half of them strings, until its input ends.
using System;
using System.Collections.Generic;

class Order { public long Id; public string Note; public Order Earlier; public object Extra; }
class Needle { }

static class Store
{
    static readonly List<Order> orders = new();

    static void Fill(int count)
    {
        var random = new Random(1);
        for (int i = 0; i < count; i++)
            orders.Add(new Order { Id = i, Note = (i + 1000).ToString(), Earlier = i > 0 ? orders[random.Next(i)] : null });
        orders[count / 2].Extra = new Needle();
    }

    static void Main(string[] words)
    {
        Fill(int.Parse(words[0]) / 2);
        GC.Collect();
        Console.WriteLine("ready");
        Console.ReadLine();
    }
}
