"""The C interface: symbols, prototypes, constants and layouts. The headers give the names and
types, and the compiler gives the numbers."""

import re
import subprocess

from newcomer import BUILD, ROOT

BODY = re.compile(r"typedef (enum|struct|union) (\w+) \{(.*?)\} \2;")


def output(*command, **options):
    return subprocess.check_output(command, text=True, **options)


def without_parameter_names(declaration):
    """`int f(const char *path, int shape[2])` becomes `int f(const char *, int [2])`."""
    bare = re.sub(r"(?:(?<=\w )|(?<=[ *]\*))\w+(?=(\[\w*\])?[,)])", "", declaration)
    return re.sub(r" (?=[,)])", "", bare)


def numbers_of(text):
    """Pairs of a label and a C expression."""
    for kind, name, body in BODY.findall(text):
        if kind == "enum":
            yield from (
                (f"enum {name}: {each} =", each) for each in re.findall(r"(HR_\w+) =", body)
            )
            continue
        fields = [field.strip() for field in body.split(";")[:-1]]
        # Only a struct that states its own size can grow.
        if fields[0] != "size_t struct_size":
            yield f"{kind} {name}: size", f"sizeof({name})"
        for field in fields:
            (member,) = re.findall(r"(\w+)(?:\)\(.*|\[.*)?$", field)
            yield (
                f"{kind} {name}: {without_parameter_names(field)} at",
                f"offsetof({name}, {member})",
            )


def header_facts(include, folder):
    headers = sorted(include.glob("headrace/*.h"))
    source = re.sub(r"(?s)/\*.*?\*/", "", "".join(header.read_text() for header in headers))
    macros = re.findall(r"(?m)^#define (HR_(?!VERSION_|API|NODISCARD)\w+) ", source)
    text = " ".join(re.sub(r"(?m)^#.*", "", source).split()).replace("( ", "(")

    for prototype in re.findall(r"HR_API (?:HR_NODISCARD )?([^;]+);", text):
        yield f"function {without_parameter_names(prototype)}"
    yield from map(without_parameter_names, re.findall(r"typedef [^;{]+(?=;)", text))

    numbers = [*numbers_of(text), *((f"macro {name} =", name) for name in macros)]
    program = [f"#include <{header}>" for header in (*headers, "stddef.h", "stdio.h")]
    program += ["int main(void) {"]
    program += [f'printf("{label} %lld\\n", (long long)({value}));' for label, value in numbers]
    output(
        "cc", f"-I{include}", "-xc", "-", "-o", folder / "numbers", input="\n".join(program) + "}"
    )
    yield from output(folder / "numbers").splitlines()


def facts(folder):
    library = BUILD / "lib/libheadrace.so"
    yield from re.findall(r"soname: \S+", output("readelf", "--dynamic", library))
    symbols = output("nm", "--dynamic", "--defined-only", library)
    yield from (f"symbol {name}" for name in re.findall(r"\w+@@HEADRACE_\d\S*", symbols))
    yield from header_facts(ROOT / "include", folder)
