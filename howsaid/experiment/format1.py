"""Reading saved models of format 1, by migrating them to format 2 in memory."""

from typing import Any

import numpy as np

from howsaid.features.hub import PretrainedModel
from howsaid.features.spec import ExtractorSpec

# Format 1's "views": the array that each reads, and its stream in the network.
VIEWS = {
    "filterbanks": ("steps", "filterbanks"),
    "words": ("words", "words"),
    "opensmile": ("values", "encoded"),
    "tfidf": ("tfidf", "encoded"),
    "speech_layers": ("layers", "encoded"),
    "speech_steps": ("steps", "encoded"),
    "text_layers": ("layers", "encoded"),
    "text_steps": ("steps", "encoded"),
}
type Tensors = dict[str, np.ndarray]


def migrate_model(header: dict[str, Any], tensors: Tensors) -> tuple[dict[str, Any], Tensors]:
    """Convert the `header` and `tensors` of a fold's model."""
    class_count = len(header["classes"])
    tensors = {name.replace(".deviation", ".std"): tensor for name, tensor in tensors.items()}
    tensors |= {"label.offset": np.zeros(class_count), "label.scale": np.ones(class_count)}
    target = {"task": "classification", "names": header["classes"]}
    return {"target": target, "predictors": list(map(_migrate_part, header["parts"]))}, tensors


def _migrate_part(part: dict[str, Any]) -> dict[str, Any]:
    old, views = part["details"], part["views"]
    inputs = {modality: VIEWS[view][0] for modality, view in views.items()}
    details = {"scaling": old["scaling"], "summarized": [], "clipped": []}
    if part["kind"] == "baseline":
        details |= {"clipped": ["acoustic"], "terms": old.get("terms"), "analyzer": "words"}
        return {"estimator": "baseline", "inputs": inputs, "details": details | {"gain": 1}}
    details |= {
        "pooling": old["method"],
        "streams": {modality: VIEWS[view][1] for modality, view in views.items()},
        "hyperparameters": {key: value for key, value in old["point"].items() if value is not None},
        "seed_count": old["seeds"],
    }
    estimator = "probes" if "layers" in inputs.values() else "network"
    return {"estimator": estimator, "inputs": inputs, "details": details}


def migrate_description(description: dict[str, Any]) -> dict[str, Any]:
    """Convert the content of study.json, in which a method's name implies its inputs."""
    models = {role: PretrainedModel.from_dict(m) for role, m in description["pretrained"].items()}
    transcriber = models.get("transcriber")
    systems = {
        method: {
            "method": method,
            "validation_score": score,
            "inputs": _infer_inputs(method, models),
            "has_final_model": False,
        }
        for method, score in description["validation_uar"].items()
    }
    return {
        "folds": description["folds"],
        "systems": systems,
        "transcriber": transcriber and ExtractorSpec.for_transcriber(transcriber).to_dict(),
    }


def _infer_inputs(method: str, models: dict[str, PretrainedModel]) -> dict[str, dict[str, Any]]:
    """Return the features of both modalities; the fold's model says which of them it takes."""
    if method == "baseline":
        return {
            "acoustic": {"extractor": ExtractorSpec.for_builtin("is11").to_dict()},
            "lexical": {},
        }
    inputs: dict[str, dict[str, Any]] = {
        "acoustic": {"extractor": ExtractorSpec.for_builtin("mfb").to_dict()},
        "lexical": {"word_vectors": "words.safetensors"},
    }
    for modality, role in (("acoustic", "speech"), ("lexical", "text")):
        if role in models:
            inputs[modality] = {"extractor": ExtractorSpec.for_encoder(models[role]).to_dict()}
    return inputs
