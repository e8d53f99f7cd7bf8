"""Frozen encoders against the forward passes of transformers."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from howsaid.errors import UserError
from howsaid.features.hub import describe_model
from howsaid.features.spec import ExtractorSpec
from howsaid.planning.features import FeaturePlanner
from tests.features.signals import create_clip
from tests.features.tiny_models import save_model

SPEECH_MODELS = [
    ("whisper", {}),
    ("wav2vec2", {}),
    ("wav2vec2", {"do_stable_layer_norm": True, "feat_extract_norm": "layer"}),
    ("hubert", {}),
    ("wavlm", {}),
]


def create_spec(directory, precision="fp32", **options):
    model = replace(describe_model(str(directory)), precision=precision)
    return replace(ExtractorSpec.for_encoder(model), **options)


def synthesize_noise(seconds):
    return np.random.default_rng(0).normal(0, 0.1, round(16_000 * seconds)).astype(np.float32)


def create_clips(directory, *durations):
    return [create_clip(directory / f"{s}.wav", synthesize_noise(s)) for s in durations]


def compute_reference_states(network, preprocessor, samples):
    inputs = preprocessor(samples, sampling_rate=16_000, return_tensors="pt")
    encoder = network.encoder if network.config.model_type == "whisper" else network
    values = inputs[preprocessor.model_input_names[0]]
    return torch.cat(encoder(values, output_hidden_states=True).hidden_states)


def compute_statistics(states):
    return torch.cat([states.mean(dim=1), states.std(dim=1, correction=0)], dim=1)


def assert_close(actual, expected, tolerance=3e-3):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(("model_type", "options"), SPEECH_MODELS)
def test_speech_features_match_stock_forward_pass(tmp_path, model_type, options):
    reference = save_model(tmp_path, model_type, **options)
    seconds = 30 if model_type == "whisper" else 2
    states = compute_reference_states(*reference, synthesize_noise(seconds))
    clips = create_clips(tmp_path, seconds)
    (arrays,) = create_spec(tmp_path).load_extractor()(clips)
    assert_close(arrays["layers"], compute_statistics(states))
    assert_close(arrays["steps"][1], states[2, 4:8].mean(dim=0))
    (arrays,) = create_spec(tmp_path, frozen_layer_count=1).load_extractor()(clips)
    assert_close(arrays["states"], states[1])


@pytest.mark.parametrize(("model_type", "options"), SPEECH_MODELS[:2])
def test_speech_features_are_independent_of_batch(tmp_path, model_type, options):
    save_model(tmp_path, model_type, **options)
    spec, clips = create_spec(tmp_path), create_clips(tmp_path, 0.02, 0.51, 2, 19, 1)
    for clip, arrays in zip(clips, spec.load_extractor()(clips), strict=True):
        (expected,) = spec.load_extractor()([clip])
        assert np.isfinite(arrays["layers"]).all()
        assert_close(arrays["layers"], expected["layers"])
        assert_close(arrays["steps"], expected["steps"])


def test_whisper_encodes_only_real_frames(tmp_path):
    save_model(tmp_path, "whisper")
    items = create_spec(tmp_path).load_extractor()(create_clips(tmp_path, 0.02, 0.5, 2, 32))
    assert [len(arrays["steps"]) for arrays in items] == [2, 7, 25, 400]


def test_planned_encoder_skips_only_leading_and_trailing_silence(tmp_path):
    save_model(tmp_path, "whisper")
    spec = FeaturePlanner(tmp_path / "cache").resolve_extractor(str(tmp_path), "audio")
    noise = synthesize_noise(1)
    with_pause = np.concatenate([noise, 0 * noise, noise])
    # The third waveform's quiet part is 40 dB below its peak, but above the absolute threshold.
    waveforms = [
        np.pad(with_pause, 1600),
        np.pad(with_pause, 32_000),
        np.r_[np.sign(noise), noise / 20],
    ]
    clips = [create_clip(tmp_path / f"{i}.wav", samples) for i, samples in enumerate(waveforms)]
    expected, padded, quiet = ExtractorSpec.from_dict(spec.to_dict()).load_extractor()(clips)
    assert_close(padded["layers"], expected["layers"])
    assert [len(arrays["steps"]) for arrays in (padded, quiet)] == [40, 25]
    (format1_arrays,) = ExtractorSpec.for_encoder(spec.model).load_extractor()(clips[1:2])
    assert len(format1_arrays["steps"]) == 88


def test_features_are_independent_of_thread_count(tmp_path):
    save_model(tmp_path, "whisper")
    spec, clips = create_spec(tmp_path), create_clips(tmp_path, 12, 11, 10, 1)
    single, threaded = (
        list(spec.build_extractor("fp32", count).extract_features(clips, "cpu")) for count in (1, 3)
    )
    np.testing.assert_equal(threaded, single)


def test_long_clip_statistics_cover_all_chunks(tmp_path):
    reference = save_model(tmp_path, "whisper")
    chunks = [synthesize_noise(30), synthesize_noise(30) / 20]
    states = torch.cat([compute_reference_states(*reference, chunk) for chunk in chunks], dim=1)
    clip = create_clip(tmp_path / "long.wav", np.concatenate(chunks))
    (arrays,) = create_spec(tmp_path, frozen_layer_count=0).load_extractor()([clip])
    assert_close(arrays["layers"], compute_statistics(states))
    assert arrays["chunk_lengths"].tolist() == [[1500], [1500]]


@pytest.mark.parametrize(
    ("model_type", "position_count", "chunk_size"),
    [("bert", 512, 510), ("bert", 64, 62), ("roberta", 64, 61)],
)
def test_text_features_match_stock_forward_pass_over_chunks(
    tmp_path, model_type, position_count, chunk_size
):
    network, tokenizer = save_model(tmp_path, model_type, max_position_embeddings=position_count)
    chunked_texts = [["good day"], [""], ["day " * chunk_size, "bad " * 40], ["bad day"], ["מה?"]]
    items = create_spec(tmp_path).load_extractor()(["".join(chunks) for chunks in chunked_texts])
    for chunks, arrays in zip(chunked_texts, items, strict=True):
        inputs = [tokenizer(chunk, return_tensors="pt") for chunk in chunks]
        outputs = [network(**tokens, output_hidden_states=True) for tokens in inputs]
        states = torch.cat([torch.cat(output.hidden_states) for output in outputs], dim=1)
        assert_close(arrays["layers"], states.mean(dim=1))
        assert_close(arrays["steps"], states[2])


def edit_checkpoint(directory, edit_weights):
    path = directory / "model.safetensors"
    save_file(edit_weights(load_file(path)), path, {"format": "pt"})


@pytest.mark.parametrize("model_type", ["bert", "whisper"])
@pytest.mark.parametrize(
    "edit_weights",
    [
        lambda weights: {f"backbone.{key}": value for key, value in weights.items()},
        lambda weights: {key: value for key, value in weights.items() if ".2." not in key},
        lambda weights: {key: value[:1].clone() for key, value in weights.items()},
    ],
)
def test_checkpoint_with_missing_weights_is_rejected(tmp_path, model_type, edit_weights):
    save_model(tmp_path, model_type)
    edit_checkpoint(tmp_path, edit_weights)
    items = ["good"] if model_type == "bert" else create_clips(tmp_path, 1)
    with pytest.raises(UserError, match="missing or misshapen weights"):
        list(create_spec(tmp_path).load_extractor()(items))


@pytest.mark.parametrize(("model_type", "prefix"), [("bert", "pooler."), ("whisper", "decoder.")])
def test_checkpoint_without_unused_module_is_accepted(tmp_path, model_type, prefix):
    save_model(tmp_path, model_type)
    items = ["good"] if model_type == "bert" else create_clips(tmp_path, 1)
    expected = list(create_spec(tmp_path).load_extractor()(items))
    edit_checkpoint(tmp_path, lambda w: {key: w[key] for key in w if not key.startswith(prefix)})
    np.testing.assert_equal(list(create_spec(tmp_path).load_extractor()(items)), expected)


def test_model_without_tokenizer_is_rejected(tmp_path):
    save_model(tmp_path, "bert")
    for path in tmp_path.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(UserError, match="tokenizer files"):
        list(create_spec(tmp_path).load_extractor()(["good"]))


def test_changed_local_model_is_rejected(tmp_path):
    save_model(tmp_path, "bert")
    spec = create_spec(tmp_path)
    (tmp_path / "README.md").write_text("Not a model file.")
    assert len(list(spec.load_extractor()(["good"]))) == 1
    save_model(tmp_path, "bert", seed=1)
    with pytest.raises(UserError, match="have changed since the study was run"):
        spec.load_extractor()(["good"])


@pytest.mark.cuda
@pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a GPU")
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 0.01), ("bf16", 0.1)])
@pytest.mark.parametrize(("model_type", "options"), [*SPEECH_MODELS, ("bert", {})])
def test_cuda_features_match_cpu_features(tmp_path, model_type, options, precision, tolerance):
    save_model(tmp_path, model_type, **options)
    items = ["good", "bad day " * 300] if model_type == "bert" else create_clips(tmp_path, 1, 2, 31)
    expected_items = create_spec(tmp_path).load_extractor("cpu")(items)
    actual_items = create_spec(tmp_path, precision).load_extractor("cuda")(items)
    for actual, expected in zip(actual_items, expected_items, strict=True):
        for name, values in expected.items():
            error = np.linalg.norm((actual[name] - values).astype(float))
            assert error < tolerance * np.linalg.norm(values.astype(float))
