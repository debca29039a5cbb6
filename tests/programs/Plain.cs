// Holds a little state, and waits for the end of its input.
using System;
using System.Collections.Generic;

namespace Shop;

class Order;

static class Plain
{
    static readonly List<Order> orders = new() { new Order() };
    static int count;

    static void Wait()
    {
        Console.WriteLine("ready");
        Console.ReadLine(); // waits
    }

    static void Main()
    {
        count = orders.Count + 6;
        Wait();
    }
}
