// What .NET's own readers say, as lines of fields between tabs. The first line is the MVID.
//   names      the token and name of every method of System.Private.CoreLib, from reflection
//   lines DLL  the token, IL offset, file and line of every byte of IL, from System.Reflection.Metadata
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Runtime.CompilerServices;
using System.Text.RegularExpressions;

static class Judge
{
    const BindingFlags Declared = BindingFlags.DeclaredOnly | BindingFlags.Public | BindingFlags.NonPublic |
                                  BindingFlags.Static | BindingFlags.Instance;

    static readonly Dictionary<Type, string> Keywords = new() {
        [typeof(void)] = "void", [typeof(bool)] = "bool", [typeof(char)] = "char", [typeof(sbyte)] = "sbyte",
        [typeof(byte)] = "byte", [typeof(short)] = "short", [typeof(ushort)] = "ushort", [typeof(int)] = "int",
        [typeof(uint)] = "uint", [typeof(long)] = "long", [typeof(ulong)] = "ulong", [typeof(float)] = "float",
        [typeof(double)] = "double", [typeof(string)] = "string", [typeof(nint)] = "nint", [typeof(nuint)] = "nuint",
        [typeof(object)] = "object",
    };

    static string Angled(IEnumerable<Type> types) => types.Any() ? $"<{string.Join(", ", types.Select(Spell))}>" : "";

    static string Nested(Type type, Type[] arguments)
    {
        int outer = type.DeclaringType?.GetGenericArguments().Length ?? 0;
        return (type.IsNested ? Nested(type.DeclaringType, arguments[..outer]) + "." : "") +
               Regex.Replace(type.Name, @"`\d+$|^<\w+>F[0-9A-F]{64}__", "") + Angled(arguments[outer..]);
    }

    static string Spell(Type type) => type switch {
        { IsGenericParameter: true } => type.Name,
        { IsByRef: true } => Keyword(type.GetRequiredCustomModifiers()) + Spell(type.GetElementType()),
        { IsPointer: true } => Spell(type.GetElementType()) + "*",
        { IsArray: true } => $"{Spell(type.GetElementType())}[{new string(',', type.GetArrayRank() - 1)}]",
        { IsFunctionPointer: true } => (type.IsUnmanagedFunctionPointer ? "delegate* unmanaged" : "delegate*") +
            Angled(type.GetFunctionPointerParameterTypes().Append(type.GetFunctionPointerReturnType())),
        _ => Plain(type.UnderlyingSystemType),
    };

    static string Plain(Type type) => Keywords.GetValueOrDefault(type) ?? Nested(type, type.GetGenericArguments());

    static string Keyword(Type[] modifiers) => modifiers.Any(type => type.Name == "OutAttribute") ? "out "
        : modifiers.Any(type => type.Name == "InAttribute") ? "in " : "ref ";

    static string Full(Type type) => (type.Namespace + "." + Nested(type, type.GetGenericArguments())).TrimStart('.');

    static string Spell(ParameterInfo parameter)
    {
        var type = parameter.ParameterType.IsFunctionPointer ? parameter.GetModifiedParameterType() : parameter.ParameterType;
        string keyword = !type.IsByRef ? "" : parameter.IsOut && !parameter.IsIn ? "out "
            : parameter.IsDefined(typeof(IsReadOnlyAttribute)) ? "in "
            : parameter.IsDefined(typeof(RequiresLocationAttribute)) ? "ref readonly " : "ref ";
        return $"{keyword}{Spell(type.IsByRef ? type.GetElementType() : type)} {parameter.Name}".TrimEnd();
    }

    static string Parameters(MethodBase method)
    {
        var all = method.GetParameters().Where(p => !Regex.IsMatch(p.ParameterType.Name, "^<>c__DisplayClass.*&$"))
                        .Select(Spell);
        bool variadic = method.CallingConvention.HasFlag(CallingConventions.VarArgs);
        return $"({string.Join(", ", variadic ? all.Append("__arglist") : all)})";
    }

    static Type[] Generics(MethodBase method) => method is { IsGenericMethod: true } ? method.GetGenericArguments() : [];

    static string Name(MethodBase method)
    {
        var type = method.DeclaringType;
        string own = method.Name + Angled(Generics(method)) + Parameters(method);
        var inner = Regex.Match(method.Name, @"^<(.+)>(?:b__|g__(\w+)\|)");
        if (inner.Success) {
            while (type.Name.StartsWith("<>c"))
                type = type.DeclaringType;
            var overloads = type.GetMember(inner.Groups[1].Value, Declared).OfType<MethodBase>().ToArray();
            var outer = overloads.Length == 1 ? overloads[0] : null;
            var generics = Generics(method).Where(mine => Generics(outer).All(its => its.Name != mine.Name));
            return (outer != null ? Name(outer) : $"{Full(type)}.{inner.Groups[1]}(...)") + "+" +
                   (inner.Groups[2].Success ? inner.Groups[2] + Angled(generics) : "{lambda}") + Parameters(method);
        }
        var starter = !type.Name.StartsWith('<') ? null : type.DeclaringType?.GetMethods(Declared)
            .SingleOrDefault(m => m.GetCustomAttribute<StateMachineAttribute>()?.StateMachineType == type);
        if (starter == null)
            return $"{Full(type)}.{own}";
        return Name(starter) + (own == "MoveNext()" ? "" : own.StartsWith("<>m__Finally") ? "+{finally}" : "+" + own);
    }

    static void Names(TextWriter output)
    {
        var module = typeof(object).Module;
        using var image = new PEReader(File.OpenRead(module.FullyQualifiedName));
        output.WriteLine(module.ModuleVersionId);
        foreach (int token in image.GetMetadataReader().MethodDefinitions.Select(row => MetadataTokens.GetToken(row)))
            output.WriteLine($"{token}\t{Name(module.ResolveMethod(token))}");
    }

    static void Lines(TextWriter output, string path)
    {
        using var image = new PEReader(File.OpenRead(path));
        image.TryOpenAssociatedPortablePdb(path, pdb => File.Exists(pdb) ? File.OpenRead(pdb) : null, out var found, out _);
        MetadataReader metadata = image.GetMetadataReader(), pdb = found.GetMetadataReader();
        output.WriteLine(metadata.GetGuid(metadata.GetModuleDefinition().Mvid));
        foreach (var method in metadata.MethodDefinitions) {
            int body = metadata.GetMethodDefinition(method).RelativeVirtualAddress;
            int size = body == 0 ? 0 : image.GetMethodBody(body).GetILReader().Length;
            var points = pdb.GetMethodDebugInformation(method).GetSequencePoints().Where(p => !p.IsHidden).ToArray();
            for (int il = 0; il < size; il++) {
                var point = points.LastOrDefault(p => p.Offset <= il);
                string file = point.Document.IsNil ? "" : pdb.GetString(pdb.GetDocument(point.Document).Name);
                output.WriteLine($"{MetadataTokens.GetToken(method)}\t{il}\t{file}\t{point.StartLine}");
            }
        }
    }

    static void Main(string[] args)
    {
        using var output = new StreamWriter(Console.OpenStandardOutput());
        if (args is ["lines", var path])
            Lines(output, path);
        else
            Names(output);
    }
}
