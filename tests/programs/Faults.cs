// .NET finds null references by SIGSEGV. Given a library, this also has it free a block twice.
using System;
using System.Runtime.InteropServices;

int nulls = 0;
for (int i = 0; i < 200000; i++)
{
    try
    {
        string text = i % 100 == 0 ? null : "text" + i;
        GC.KeepAlive(text.Length);
    }
    catch (NullReferenceException)
    {
        nulls++;
    }
}
GC.Collect();
Console.WriteLine($"caught {nulls} null references");

if (args.Length > 0)
{
    IntPtr export = NativeLibrary.GetExport(NativeLibrary.Load(args[0]), "plugin_free");
    Free free = Marshal.GetDelegateForFunctionPointer<Free>(export);
    IntPtr block = Marshal.AllocHGlobal(32);
    free(block);
    free(block);
}

delegate void Free(IntPtr block);
