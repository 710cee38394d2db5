"""The command's interface: the flags in its help, and the fields in what it prints."""

import json
import re
import subprocess

import numpy as np
from astropy.io import fits

from newcomer import BUILD, ROOT, Newcomer

# Between them, these print every field. All but the first two get --device cpu.
RUNS = """
devices --device cpu
info image.fits.fz other.fits cells.h5ad absent --header --verify
stats image.fits.fz cells.h5ad absent
stats other.fits --section 0:2
read image.fits.fz -o out.npy --section 0:2
read cells.h5ad --dataset X/data -o out.npy
read absent -o out.npy
diff image.fits.fz other.fits --section 0:2
diff image.fits.fz image.fits.fz
diff cells.h5ad cells.h5ad --dataset X/indices --dataset-b X/indptr
diff image.fits.fz absent
preview image.fits.fz -o out.png --stretch asinh --section 0:20
preview absent -o out.png
ranksum cells.h5ad --groupby kind --outputs all --gene-symbols symbol --reference T
ranksum cells.h5ad --groupby kind --outputs all --gene-symbols symbol --normalize -o out.csv
ranksum absent --groupby kind
bench image.fits.fz cells.h5ad --dataset X/data --hdu 1 --threads 1 --memory-limit 1G
"""
KINDS = {bool: "boolean", int: "number", float: "number", str: "string"}


def run(arguments, folder=None):
    command = [BUILD / "bin/headrace", *arguments.split()]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


def flags(_folder):
    for command in re.findall(r"(?m)^  ([a-z]+) ", run("--help")):
        text = run(f"{command} --help")
        for flag, value in re.findall(r"(?m)^  (--[a-z-]+)( \S)?", text):
            yield f"{command} {flag}{' VALUE' if value else ''}"
        yield from (f"{command} {flag}" for flag in re.findall(r"\(also (-\w)\)", text))


def fields(path, value):
    """Each field, and the kind of each plain value, but for those that some machines leave null."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from fields(f"{path}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from fields(f"{path}[]", inner)
    elif value is not None and not path.endswith((".no_gpu_reason", ".longest_chunk_bytes")):
        yield f"{path}: {KINDS[type(value)]}"


def json_fields(folder):
    other = fits.PrimaryHDU(Newcomer(folder).pixels + np.int16(1))
    other.header["BLANK"] = 0
    other.writeto(folder / "other.fits", checksum=True)
    for index, arguments in enumerate(RUNS.strip().splitlines()):
        document = json.loads(run(f"{arguments} --json {'--device cpu' * (index > 1)}", folder))
        yield f"schema_version = {document['schema_version']}"
        yield from fields(f"{arguments.split()[0]} ", document)
    columns = (folder / "out.csv").read_text().splitlines()[0].split(",")
    yield from (f"ranksum -o: column {name} at {place}" for place, name in enumerate(columns))


def gpu_json_fields(_folder):
    return fields("devices ", json.loads(run("devices --device cuda --json")))


def keys_outside(facts):
    """The keys that the command's source spells out and `facts` never name."""
    source = "".join(path.read_text() for path in ROOT.glob("cli/*.c"))
    keys = set(re.findall(r'json_\w+\([^,()]+, "(\w+)"', source))
    return sorted(keys - set(re.findall(r"\.(\w+)", " ".join(facts))))
