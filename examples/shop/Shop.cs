// Each basket subscribes to a static event and never unsubscribes, so none is ever collected.
// Each line of input brings more visitors.
using System;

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
        do
        {
            for (int visitor = 0; visitor < 10000; visitor++)
                new Basket();
            Console.WriteLine(Environment.ProcessId);
        } while (Console.ReadLine() != null);
    }
}
