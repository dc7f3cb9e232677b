"""Detects a model file that is missing or truncated, without loading the model."""

import json
import os
import zipfile
from pathlib import Path
from typing import BinaryIO

from safetensors import SafetensorError, safe_open

_VARINT_WIRE_TYPE = 0
_LENGTH_DELIMITED_WIRE_TYPE = 2
# The numbers of `graph` and `opset_import` in ONNX's `ModelProto`.
_REQUIRED_ONNX_FIELDS = {7, 8}


def is_file_complete(path: Path) -> bool:
    """Check the structure that the suffix of `path` implies. Any other file must not be empty."""
    try:
        match path.suffix:
            case ".json":
                json.loads(path.read_bytes())
            case ".safetensors":
                safe_open(path, "numpy")
            case ".npz":
                return zipfile.is_zipfile(path)
            case ".onnx":
                return _is_onnx_complete(path)
        return path.stat().st_size > 0
    except OSError, ValueError, OverflowError, SafetensorError:
        return False


def _is_onnx_complete(path: Path) -> bool:
    """Seek over the top-level protobuf fields, since parsing them would read all the weights."""
    size, field_numbers = path.stat().st_size, set()
    with path.open("rb") as file:
        while file.tell() < size:
            field_number, wire_type = divmod(_read_varint(file), 8)
            if wire_type not in (_VARINT_WIRE_TYPE, _LENGTH_DELIMITED_WIRE_TYPE):
                return False
            value = _read_varint(file)
            if wire_type == _LENGTH_DELIMITED_WIRE_TYPE:
                file.seek(value, os.SEEK_CUR)
            field_numbers.add(field_number)
            if not field_number:
                return False
        return file.tell() == size and field_numbers >= _REQUIRED_ONNX_FIELDS


def _read_varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 64, 7):
        (byte,) = file.read(1)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError("a varint exceeds 64 bits")
