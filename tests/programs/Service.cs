// An ASP.NET Core service on loopback, whose requests queue for one lock. It prints its address.
using System;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.Extensions.Logging;

namespace Shop;

public class Ledger
{
    int entries;

    [MethodImpl(MethodImplOptions.NoInlining)]
    void Flush()
    {
        Thread.Sleep(5); // FLUSH
        entries++;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public string Book()
    {
        lock (this) // BOOK
            Flush();
        return "booked";
    }
}

public static class Service
{
    public static void Main()
    {
        ThreadPool.SetMinThreads(8, 8);
        WebApplicationBuilder builder = WebApplication.CreateSlimBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        WebApplication application = builder.Build();
        var ledger = new Ledger();
        application.MapGet("/book", () => ledger.Book());
        application.MapGet("/sum", () => Enumerable.Range(0, 2000).Select(n => n.ToString()).Sum(text => text.Length));
        application.StartAsync().Wait();
        Console.WriteLine(application.Urls.First());
        Console.In.ReadToEnd();
    }
}
