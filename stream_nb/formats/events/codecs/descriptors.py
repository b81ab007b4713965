"""From a registered Protobuf schema to its descriptor. It comes as base64, or as .proto text."""

import base64
import re
import subprocess
import sys
import tempfile
from importlib import resources
from pathlib import Path

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool

from stream_nb.common.errors import StreamNBError
from stream_nb.formats.events.codecs.schemas import RegisteredSchema, SchemaText

_MAIN, _SOURCE = "stream-nb-main.proto", "stream-nb-source.proto"
_COMPILE_SECONDS = 60
_CONFLUENT_FILES = {
    "confluent/meta.proto": """
        syntax = "proto3";
        package confluent;
        import "google/protobuf/descriptor.proto";
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }
    """,
    "confluent/type/decimal.proto": """
        syntax = "proto3";
        package confluent.type;
        message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }
    """,
}
"""These, and Google's, may be imported without a reference, as the registry has them built in."""
Files = dict[str, FileDescriptorProto]
"""By name, each after those that it imports."""


def file_descriptor(schema: RegisteredSchema) -> FileDescriptor:
    files: Files = {}
    for source in (*schema.references, SchemaText(_MAIN, schema.text)):
        if source.name not in files:
            _add(source, files)
    pool = DescriptorPool()  # of its own, as each version of a schema has the same names
    for file in files.values():
        pool.Add(file)
    return pool.FindFileByName(_MAIN)


def _add(source: SchemaText, files: Files) -> None:
    if re.fullmatch(r"[A-Za-z0-9+/=]+", source.text):
        file = FileDescriptorProto.FromString(base64.b64decode(source.text))
        if missing := [name for name in file.dependency if name not in files]:
            _compile("".join(f'import "{name}";\n' for name in missing), files)
    else:
        file = _compile(source.text, files)
    file.name = source.name
    files[source.name] = file


def _compile(text: str, files: Files) -> FileDescriptorProto:
    """Adds the built-in files that the text imports to `files`."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, content in (_built_in() | {_SOURCE: text}).items():
            if name not in files:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(content, "utf-8")
        (folder / "known").write_bytes(FileDescriptorSet(file=files.values()).SerializeToString())
        _protoc(folder, "--descriptor_set_in=known", "--include_imports", "-ocompiled", _SOURCE)
        *imported, file = FileDescriptorSet.FromString((folder / "compiled").read_bytes()).file
    for each in imported:
        files.setdefault(each.name, each)
    return file


def _built_in() -> dict[str, str]:
    """protoc itself knows google/protobuf."""
    googles = (file for file in resources.files("google.type").iterdir() if file.is_file())
    return _CONFLUENT_FILES | {
        f"google/type/{file.name}": file.read_text("utf-8")
        for file in googles
        if file.name.endswith(".proto")
    }


def _protoc(folder: Path, *arguments: str) -> None:
    """In a process of its own, as it prints its errors and could crash on a strange schema."""
    import grpc_tools  # noqa: F401  # so that its absence is not taken for a fault of the schema

    command = [sys.executable, "-P", "-m", "grpc_tools.protoc", "--proto_path=.", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=_COMPILE_SECONDS)
    except subprocess.TimeoutExpired:
        raise StreamNBError(f"protoc took over {_COMPILE_SECONDS} s on a schema.") from None
    errors = done.stderr.decode(errors="replace").strip()
    if done.returncode == 1 and _SOURCE in errors:
        raise ValueError(errors.replace(f"{_SOURCE}:", ""))
    if done.returncode:
        raise StreamNBError(f"protoc failed with status {done.returncode}: {errors[-300:]!r}")
