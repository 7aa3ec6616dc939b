"""Rendered objects with their embedded YAML, JSON and TOML parsed, by readers other than the product's."""

import json
import tomllib

import yaml


def as_data(value, name=""):
    if isinstance(value, list):
        return [as_data(item) for item in value]
    if isinstance(value, dict):
        return {key: as_data(item, value["path"] if key == "content" else key) for key, item in value.items()}
    if name.endswith(".toml"):
        return tomllib.loads(value)
    if name.endswith(".json") or name == "credentials":
        return json.loads(value)
    return documents(value) if name.endswith(".yaml") else value


def documents(text):
    return [as_data(document) for document in yaml.load_all(text, yaml.CSafeLoader) if document is not None]
