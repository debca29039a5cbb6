"""The commands about .NET's objects, types, methods and assemblies, on each runtime and against dotnet-dump."""
import json
import re
from types import SimpleNamespace

import pytest

import dotnets
from commands import replies, command, dump
from harness import PROGRAMS, build, fuzz
from managed import MAJORS, dotnet_dump, program, running
from waiter import await_rest, waiting


def by_name(rows):
    return {row["name"]: row for row in rows}


def values(rows):
    return [row["value"] for row in rows]


def same_number(first, second):
    return int(first, 16) == int(second, 16)


@pytest.fixture(scope="module", params=MAJORS)
def shop(request, tmp_path_factory):
    """The process and its core, with the answers that lead to everything else."""
    core = tmp_path_factory.mktemp("objects") / "core"
    line = program("objects.cs", request.param)
    with running(line) as process:
        await_rest(process.pid)
        dump(process.pid, core)

        def ask(*lines):
            return replies(core, *lines, options=["--dac", dotnets.framework(request.param)])

        order, shelf, kind, total = ask(f"do {process.greeting}", "statics Shop.Shelf", "name2ee objects!Shop.Order",
                                        "name2ee OBJECTS.dll Shop.Order.Total")
        fields = {**by_name(order["fields"]), **by_name(shelf["fields"])}
        yield SimpleNamespace(pid=process.pid, core=core, ask=ask, order=order, fields=fields, dll=line[-1],
                              at={name: row.get("address") for name, row in fields.items()},
                              type=kind["matches"][0], total=total["matches"][0], major=request.param)


def test_fields_have_the_values_that_the_program_gave(shop):
    wanted = {"Id": "-5000000000", "Made": "42", "Customer": '"Zo\u00eb \x1b[31m"', "Status": "Sent",
              "Care": "Fragile | Cold", "Urgent": "true", "Grade": "'B'", "Weight": "1.5", "Serial": str(2**64 - 1),
              "Nothing": "null", "Place": '{X = 7, Y = 0.1, Label = "dock"}', "Motto": '"in stock"', "Depth": "12",
              "Origin": "{X = 99, Y = 0, Label = null}", "Clerk": '"Ann"',
              "Items": "System.Collections.Generic.List<System.String> (Count = 2)"}
    assert {name: shop.fields[name]["value"] for name in wanted} == wanted
    assert shop.fields["Depth"]["tid"] == shop.pid
    cache, place, text, of_class = shop.ask(f"do {shop.at['Cache']}",
                                            f"dumpvc {shop.fields['Place']['method_table']} {shop.at['Place']}",
                                            f"do {shop.at['Motto']}", f"dumpclass {shop.type['class']}")
    assert (cache["name"], values(cache["fields"])) == ("Shop.Cache<System.String>", ["17", '"in stock"'])
    assert (values(place["fields"]), text["text"]) == (["7", "0.1", '"dock"'], "in stock")
    assert [row["name"] for row in of_class["fields"] if "value" in row] == "Made Motto Origin Depth Clerk".split()


def test_collections_and_arrays(shop):
    names = ["Items", "Stock", "Waiting", "Pile", "Seen", "Empty", "Many"]
    *collections, many, grid, years, route = shop.ask(
        *(f"do {shop.at[name]}" for name in names), f"da -start 2 -length 2 {shop.at['Grid']}",
        f"da {shop.at['Years']}", f"da -details {shop.at['Route']}")
    assert [values(one["items"]) for one in collections] == [
        ['"nail"', '"screw"'], ["1", "3"], ["2", "3", "4", "1"], ["8", "null", "Lost", "1.25"], ["5", "7"], []]
    assert [row["key"] for row in collections[1]["items"]] == ['"a"', '"c"']
    assert (many["count"], len(many["items"]), many["omitted"]) == (250, 100, 150)
    assert [(row["index"], row["value"]) for row in grid["items"]] == [("[0][2]", "3"), ("[1][0]", "4")]
    assert [row["index"] for row in years["items"]] == ["[2025]", "[2026]"]
    assert [values(row["fields"]) for row in route["items"]] == [["1", "0", "null"], ["2", "0", '"end"']]


def test_strings_are_ranked_by_their_copies(shop):
    managed, _, native = shop.ask("strings -max 3", "heap native", "strings -max 1")
    worst = managed["strings"][0]
    assert (worst["count"], worst["length"], worst["wasted"]) == (300, 500, 299 * 1022)
    assert managed["distinct"] == managed["omitted"] + 3 and "wasted" not in native["strings"][0]


def test_more_options_of_sos(shop):
    texts, totals, stack, queue = shop.ask("dumpheap -strings", "dumpheap -stat -bycount", "clrstack -r -n", "fq -stat")
    assert (texts["strings"][0]["count"], texts["strings"][0]["length"]) == (300, 500)
    counts = [group["count"] for group in totals["groups"]]
    assert counts == sorted(counts) and counts[-1] > 300
    assert {frame["registers"]["rsp"] == frame["sp"] for frame in stack["frames"]} == {True}
    assert shop.ask(f"fq -stat -mt {queue['groups'][0]['mt']}")[0]["groups"] == queue["groups"][:1] != queue["groups"]


def test_methods_and_their_il(shop):
    method, at_code, il, unused, constructor, delegate = shop.ask(
        f"dumpmd {shop.total['method']}", f"ip2md {shop.total['code']}", f"dumpil {shop.total['method']}",
        "name2ee Shop.Order.NeverCalled", "name2ee *!Shop.Order..ctor", f"do {shop.at['Answer']}")
    assert method["name"] == at_code["name"] == "Shop.Order.Total(int kind)"
    assert [version["tier"] for version in method["versions"]] == ["MinOptJitted"]
    assert "// total" in (PROGRAMS / "objects.cs").read_text().splitlines()[at_code["line"] - 1]
    assert "code" not in unused["matches"][0] and "code" in constructor["matches"][0]
    assert {"callvirt int System.Collections.Generic.List<string>::get_Count()", 'ldstr "needle"', "ldc.r4 1.5",
            "call !!0[] System.Array::Empty<Shop.Point>()", "ldsfld int Shop.Entity::Made",
            "ldc.i4 -100000"} <= {row["text"] for row in il["instructions"]}
    assert [(row["kind"], row.get("type")) for row in il["clauses"]] == [
        ("catch", "System.InvalidOperationException"), ("finally", None)]
    dynamic, = shop.ask(f"ip2md {by_name(delegate['fields'])['_methodPtrAux']['value']}")
    assert [row["text"] for row in shop.ask(f"dumpil {dynamic['method']}")[0]["instructions"]] == ["ldc.i4 4242", "ret"]


@pytest.mark.parametrize("name", ["Lasting", "Fleeting"])
def test_emitted_and_collectible_types_have_names(shop, name):
    made, method, manifest, roots = shop.ask(f"do {shop.at[name]}", f"name2ee {name}!{name}.Proxy.Greet",
                                             f"manifest {name}", f"gcroot {shop.at[name]}")
    assert (made["name"], manifest["assemblies"][0]["name"]) == (f"{name}.Proxy", name)
    assert values(by_name(made["fields"])[field] for field in ("Id", "Target")) == ["-5000000000", '"hello"']
    assert method["matches"][0]["name"] == f"{name}.Proxy.Greet()"
    assert f"static Shop.Shelf.{name}" in json.dumps(roots)


def test_types_over_emitted_ones_and_what_collectible_ones_keep(shop):
    batch, listed, kept, heaps = shop.ask(f"do {shop.at['Batch']}", f"do {shop.at['Listed']}",
                                          "dumpheap -live -type Shop.Cache<System.Byte>", "eeheap -loader")
    assert (batch["name"], listed["name"]) == ("Lasting.Proxy[]", "System.Collections.Generic.List<Lasting.Proxy>")
    assert kept["count"] == 2 and "Collectible" in {heap["owner"] for heap in heaps["loader_heaps"]}


def loader_outline(text):
    """The words of the lines about assemblies and the chief heaps, up to any sizes."""
    rows = re.findall(r"^(?:Assembly:|  Module|  \w{16}    /|Stage:|\w+FrequencyHeap:)[^(\n]*", text, re.M)
    return [row.lower().split() for row in rows]


def test_the_answers_are_those_of_dotnet_dump(shop):
    lines = [f"do {shop.order['address']}", f"dumpmt -md {shop.type['method_table']}", f"dumpil {shop.total['method']}",
             f"dumpmodule -mt {shop.type['module']}", "dumpdomain", "dso", "eeheap -loader"]
    order, table, il, module, domain, stack, loader = shop.ask(*lines)
    theirs = dotnet_dump(shop.core, *lines)

    def numbers(pattern):
        return {tuple(int(word, 16) for word in match.groups()) for match in re.finditer(pattern, theirs, re.M)}

    def ours(rows, *keys):
        return {tuple(int(row[key], 16) for key in keys) for row in rows}

    fields = re.findall(r"^(\w{16}) +(\w{7,8}) +(\w+) .* instance +(\S+) (\w+)$", theirs, re.M)
    assert [name for *_, name in fields] == [row["name"] for row in order["fields"] if row["kind"] == "instance"]
    for method_table, token, offset, value, name in fields:
        row = shop.fields[name]
        assert same_number(method_table, row["method_table"]) and same_number(token, row["token"])
        assert int(offset, 16) == row["offset"]
        assert same_number(value if "address" in row else "0", row.get("address", "0"))
    assert re.search(rf"^Size: +{order['size']}\(", theirs, re.M)
    assert ours(table["methods"], "method") == numbers(r"^\w{16} (\w{16}) +(?:NONE|JIT|PreJIT) ")
    assert [(row["offset"], row["text"].split()[0]) for row in il["instructions"]] == [
        (int(offset, 16), name) for offset, name in re.findall(r"^ *IL_(\w{4}): (\S+)", theirs, re.M)]
    types = module["defined_types"] + module["referenced_types"]
    assert ours(types, "method_table") == numbers(r"^(\w{16}) 0x02\w{6} ")
    assert ours(domain["assemblies"], "assembly") == numbers(r"^Assembly: +(\w{16}) ")
    assert ours(stack["objects"], "address") == numbers(r"^ +\w+ +([0-9a-f]{12}) \S")
    text = command("inspect", shop.core, "-c", "dumpdomain", "-c", "eeheap -loader", "--dac",
                   dotnets.framework(shop.major)).stdout
    assert loader_outline(text[:text.index("Collectible:")]) == loader_outline(theirs[theirs.index("System Domain:"):])
    for name in "LowFrequencyHeap", "HighFrequencyHeap", "LoaderCodeHeap":
        heap = max((row for row in loader["loader_heaps"] if row["name"] == name), key=lambda row: row["reserved"])
        blocks = re.findall(r"\((\w+):(\w+)\)", re.search(rf"^{name}: .*Size.*", theirs, re.M)[0])
        reserved, committed = (sum(int(size, 16) for size in sizes) for sizes in zip(*blocks))
        assert (heap["blocks"], heap["reserved"]) == (len(blocks), reserved)
        assert 0 < committed <= heap["committed"] <= reserved  # its figure can fall short of what is mapped


def test_the_same_answers_live(shop):
    assembly = by_name(shop.ask("dumpdomain")[0]["assemblies"])["objects.dll"]["assembly"]
    lines = [f"do {shop.order['address']}", f"do {shop.at['Stock']}", f"dumpmt -md {shop.type['method_table']}",
             f"dumpil {shop.total['method']}", f"dumpassembly {assembly}", "manifest *", "dso", "strings"]
    live = replies(shop.pid, *lines)
    assert live == shop.ask(*lines) and not any("error" in answer for answer in live)


def test_an_address_of_the_wrong_kind_is_refused(shop):
    order, table, method = shop.order["address"], shop.type["method_table"], shop.total["method"]
    cases = {f"do {int(order, 16) + 8:x}": "no object starts", f"do {table}": "not in the managed heap",
             "do 0": "not in the managed heap", f"da {order}": "no array", f"da -start 6 {shop.at['Grid']}": "beyond",
             f"dumpvc {table} {order}": "no value type", f"dumpvc {shop.fields['Place']['method_table']} 8": "be read",
             f"dumpmt {order}": "no method table", f"dumpmt {method}": "no method table",
             f"dumpclass {order}": "no class", f"dumpmd {order}": "no method", f"dumpil {table}": "no method",
             f"ip2md {order}": "no managed method", f"ip2md {method}": "no managed method",
             f"dumpmodule {table}": "no module", f"dumpassembly {order}": "no assembly",
             f"dumpdomain {order}": "no domain", "name2ee Shop.None": "no type or method",
             "name2ee none!Shop.Order": "no module", "manifest none": "no assembly"}
    for answer, complaint in zip(shop.ask(*cases), cases.values(), strict=True):
        assert complaint in answer.get("error", ""), answer


def test_the_manifest_of_a_file_is_that_of_the_loaded_assembly(shop):
    path = dotnets.framework(shop.major) / "System.Console.dll"
    (own,), (console,) = (answer["assemblies"] for answer in shop.ask("manifest objects", "manifest System.Console"))
    found, refused = replies(path, "manifest", "dumpheap")
    of_file, = found["assemblies"]
    assert (own["name"], own["version"], own["public_key_token"]) == ("objects", "1.2.3.4", "null")
    assert by_name(own["references"])["System.Console"]["public_key_token"] == of_file["public_key_token"]
    assert all(of_file[key] == console[key] for key in ["name", "version", "public_key", "mvid", "references"])
    assert by_name(of_file["resources"])["FxResources.System.Console.SR.resources"]["size"] > 1000
    assert "needs a process or a core" in refused["error"]


def test_text_stays_text(shop):
    done = command("inspect", shop.pid, "-c", f"do {shop.order['address']}")
    assert re.search(r" instance +2 Status = Sent\n", done.stdout) and "\x1b" not in done.stdout


def test_without_dotnet_each_command_says_so():
    lines = ["da 8", "dumpvc 8 8", "dso", "dumpdomain", "dumpassembly 8", "dumpmodule 8", "name2ee a", "manifest a",
             "dumpmt 8", "dumpclass 8", "statics a", "dumpmd 8", "ip2md 8", "dumpil 8"]
    with waiting("deadlock", program=build("troubled.c")) as process:
        assert ["no .NET process" in answer["error"] for answer in replies(process.pid, *lines)] == [True] * len(lines)


def test_a_cut_assembly_is_refused(tmp_path):
    with open(program("objects.cs", MAJORS[-1])[-1], "rb") as whole:
        (tmp_path / "cut.dll").write_bytes(whole.read(2000))
    done = command("inspect", tmp_path / "cut.dll", "-c", "manifest")
    assert done.returncode == 1 and "cut short" in done.stderr


def test_fuzzed_il_manifests_and_type_names(tmp_path):
    (tmp_path / "name").write_text("Map`2+Entry`1[[A\\,, a],[List`1[[B[,]*, b]], c],[C, c]][]&")
    fuzz("type_name", 2000, tmp_path / "name")
    signed = dotnets.framework(MAJORS[-1]) / "System.Web.HttpUtility.dll"
    fuzz("assembly", 150, program("objects.cs", MAJORS[-1])[-1], signed)
