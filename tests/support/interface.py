"""Describes the public interface of the installed package, without using its internal names.

An interface maps a section to its subjects, and a subject to a set of entries. To record a
release's interface, run this from an empty directory with that release's Python:

    python tests/support/interface.py > tests/interface.json
"""

import importlib
import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import platformdirs
import typer.main
from prometheus_client.parser import text_string_to_metric_families
from pydantic import BaseModel
from pydantic_core import to_jsonable_python
from pydantic_settings import BaseSettings
from websockets.sync.client import connect

PACKAGES = ("health", "voice", "dispatch", "frontend", "fdb_eval", "sim")
BOARD_TOKEN = "a-token-for-the-tests"
TIMEOUT_S = 120
ANY_STRING = "*"
SUBJECT_SEPARATOR = " | "


def format_default(value):
    value = sorted(value) if isinstance(value, set | frozenset) else value
    text = json.dumps(to_jsonable_python(value))
    text = text.replace(str(platformdirs.user_data_path()), "<data>")
    return text.replace(str(platformdirs.user_cache_path()), "<cache>")


def flatten_schema(schema, root, path="", *, is_input=False):
    """Yield the key paths of a JSON schema, with `path=value` for each allowed string."""
    if "$ref" in schema:
        target = root
        for key in schema["$ref"].split("/")[1:]:
            target = target[key]
        schema = target
    children = [(path, child) for child in (*schema.get("anyOf", ()), *schema.get("oneOf", ()))]
    for keyword, suffix in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(schema.get(keyword), dict):
            children.append((path + suffix, schema[keyword]))
    for key, child in schema.get("properties", {}).items():
        yield f"{path}.{key}"
        if is_input and key not in schema.get("required", ()):
            yield f"{path}.{key} is optional"
        children.append((f"{path}.{key}", child))
    if schema.get("type") == "string":
        for value in schema.get("enum", [schema.get("const", ANY_STRING)]):
            yield f"{path}={value}"
    for child_path, child in children:
        yield from flatten_schema(child, root, child_path, is_input=is_input)


def find_subclasses(base, source_pattern):
    """Import the package's modules that match `source_pattern`, and return `base`'s subclasses.

    The pattern excludes modules that need an optional dependency, such as the training code.
    """
    for package in PACKAGES:
        directory = Path(importlib.import_module(package).__path__[0])
        for path in directory.rglob("*.py"):
            if re.search(source_pattern, path.read_text("utf-8")):
                name = ".".join(path.relative_to(directory.parent).with_suffix("").parts)
                importlib.import_module(name.removesuffix(".__init__"))
    classes = [base]
    for parent in classes:
        classes += parent.__subclasses__()
    return [found for found in classes if found.__module__.split(".")[0] in PACKAGES]


def describe_commands(command, name="roadside"):
    entries, positional_count = set(), 0
    for parameter in command.params:
        labels = [*parameter.opts, *parameter.secondary_opts]
        if parameter.param_type_name == "argument":
            positional_count += 1
            labels = [f"argument {positional_count}"]
        choices = to_jsonable_python(parameter.type_descriptor.choices or ())
        for label in labels:
            entries.add(label)
            entries |= {f"{label}={choice}" for choice in choices}
            if not parameter.required:
                entries.add(f"{label} defaults to {format_default(parameter.default)}")
    commands = {name: entries}
    for child_name, child in getattr(command, "commands", {}).items():
        commands |= describe_commands(child, f"{name} {child_name}")
    return commands


def describe_settings():
    variables = defaultdict(set)
    for settings in find_subclasses(BaseSettings, r"class \w+\(\w*Settings\)"):
        for name, field in settings.model_fields.items():
            variable = field.validation_alias or settings.model_config["env_prefix"] + name.upper()
            default = field.get_default(call_default_factory=True)
            variables[variable].add(f"defaults to {format_default(default)}")
    return variables


def describe_messages():
    """Describe the models with a literal `type`: call events and a client's control messages."""
    messages = defaultdict(set)
    for model in find_subclasses(BaseModel, r"\n    type: Literal\["):
        if "type" in model.model_fields:
            schema = model.model_json_schema()
            if message_type := schema["properties"]["type"].get("const"):
                messages[message_type].update(flatten_schema(schema, schema))
    return messages


def describe_routes(openapi):
    routes = defaultdict(set)
    for path, operations in openapi["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path}"
            entries = routes[route]
            entries.add(f"operationId {operation['operationId']}")
            entries |= {f"status {status}" for status in operation["responses"]}
            for parameter in operation.get("parameters", ()):
                name, schema = f"{parameter['in']} {parameter['name']}", parameter["schema"]
                entries |= {name, *flatten_schema(schema, openapi, name)}
                if not parameter["required"]:
                    entries.add(f"{name} defaults to {format_default(schema.get('default'))}")
            for content in operation.get("requestBody", {}).get("content", {}).values():
                entries.update(flatten_schema(content["schema"], openapi, "body", is_input=True))
            for status, response in operation["responses"].items():
                subject = f"{route} response" if status.startswith("2") else f"{route} error"
                for media_type, content in response.get("content", {}).items():
                    routes[subject].add(media_type)
                    routes[subject].update(flatten_schema(content.get("schema", {}), openapi))
    return routes


def describe_metrics(text):
    return {
        family.name: {family.type}
        | {f"{key}={value}" for sample in family.samples for key, value in sample.labels.items()}
        for family in text_string_to_metric_families(text)
    }


@contextmanager
def run_server():
    """Run `roadside serve` with the default models and an empty database. Yield its URL."""
    with TemporaryDirectory() as directory:
        environment = os.environ | {
            "DATABASE_URL": f"sqlite:///{directory}/roadside.db",
            "ROADSIDE_BOARD_TOKEN": BOARD_TOKEN,
        }
        command = [sys.executable, "-m", "agent", "serve", "--port", "0"]
        with subprocess.Popen(
            command, cwd=directory, env=environment, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                line = next(line for line in server.stdout if line.startswith("Playground: "))
                yield line.split()[-1].rstrip("/")
            finally:
                server.kill()


def read_first_message_keys(url, *, send=None, headers=None):
    with connect(url, proxy=None, open_timeout=TIMEOUT_S, additional_headers=headers) as socket:
        if send:
            socket.send(json.dumps(send))
        message = json.loads(socket.recv(TIMEOUT_S))
    return {*message, *(f"{key}={message[key]}" for key in ("type", "code") if key in message)}


def describe_server(url):
    socket_url = url.replace("http", "ws", 1)
    with httpx.Client(base_url=url, timeout=TIMEOUT_S, trust_env=False) as client:
        pages = {path: {f"status {client.get(path).status_code}"} for path in ("/", "/board")}
        pages["/healthz"] = set(client.get("/healthz").json())
        session = client.post("/api/session", json={"name": "Desk 1", "token": BOARD_TOKEN})
        cookie = {"cookie": session.raise_for_status().headers["set-cookie"].partition(";")[0]}
        csv_header = client.get("/api/jobs.csv").content.decode("utf-8-sig").strip()
        return {
            "pages": pages,
            "routes": describe_routes(client.get("/api/openapi.json").json()),
            "metrics": describe_metrics(client.get("/metrics").text),
            "csv": {"/api/jobs.csv": set(csv_header.replace('"', "").split(","))},
            "websockets": {
                "/api/live": read_first_message_keys(f"{socket_url}/api/live", headers=cookie),
                "/call error": read_first_message_keys(f"{socket_url}/call", send={"type": "x"}),
                "/call accepted": read_first_message_keys(
                    f"{socket_url}/call", send={"type": "start"}
                ),
            },
        }


def describe_interface():
    with run_server() as url:
        server = describe_server(url)
    return {
        "commands": describe_commands(typer.main.get_command(importlib.import_module("agent").app)),
        "settings": describe_settings(),
        "messages": describe_messages(),
        **server,
    }


def serialise_interface(interface):
    """Subjects with equal entries share one key, since most routes return the same job."""
    sections = {}
    for section, subjects in interface.items():
        groups = defaultdict(list)
        for subject, entries in sorted(subjects.items()):
            groups[tuple(sorted(entries))].append(subject)
        sections[section] = {SUBJECT_SEPARATOR.join(names): key for key, names in groups.items()}
    return json.dumps(sections, indent=1)


def parse_interface(text):
    return {
        section: {
            subject: set(entries)
            for names, entries in groups.items()
            for subject in names.split(SUBJECT_SEPARATOR)
        }
        for section, groups in json.loads(text).items()
    }


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        described = describe_interface()
    print(serialise_interface(described))
