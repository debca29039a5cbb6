// Each basket subscribes to a static event and never unsubscribes, so none is ever collected.
using System;
using System.Threading;

namespace Shop;

static class Prices
{
    public static event Action Changed;

    public static void Change() => Changed?.Invoke();
}

class Basket
{
    readonly decimal[] amounts = new decimal[256];

    public Basket() => Prices.Changed += Reprice;

    void Reprice() => amounts[0]++;
}

static class Program
{
    static void Main()
    {
        for (int visitor = 0; visitor < 20000; visitor++)
            new Basket();
        Console.WriteLine(Environment.ProcessId);
        Thread.Sleep(Timeout.Infinite);
    }
}
