"""Whisper transcription. The model is downloaded once."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers import AutoProcessor, GenerationConfig, WhisperForConditionalGeneration

from howsaid.audio.clip import read_audio
from howsaid.corpora.audio_index import index_audio_files
from howsaid.features.extraction import decode_transcript
from howsaid.features.hub import describe_model, fetch_model
from howsaid.features.spec import ExtractorSpec
from howsaid.features.transcription import transcribe_chunks
from howsaid.features.whisper_decoding import Hypothesis, decode_chunks
from tests.features.signals import create_clip, synthesize_tone
from tests.workflow.tiny import SPEECH_MODEL

TELUGU = "నేను ఈ రోజు ఉదయం మా అమ్మతో కలిసి మార్కెట్‌కు వెళ్ళాను."


@pytest.fixture(scope="module")
def whisper():
    directory = fetch_model(describe_model(SPEECH_MODEL))
    network = WhisperForConditionalGeneration.from_pretrained(directory).requires_grad_(False)
    return network, AutoProcessor.from_pretrained(directory)


class ScriptedNetwork:
    """A stand-in for `network` that emits `tokens` after the prompt."""

    device, dtype = torch.device("cpu"), torch.float32

    def __init__(self, network, tokens):
        self.config, self.generation_config = network.config, network.generation_config
        self.tokens, self.inputs = iter([0, *tokens]), []

    def get_encoder(self):
        return lambda bands: SimpleNamespace(last_hidden_state=bands)

    def __call__(self, **inputs):
        self.inputs += inputs["decoder_input_ids"][0].tolist()
        logits = torch.zeros(1, 1, self.config.vocab_size)
        logits[..., next(self.tokens)] = 20
        return SimpleNamespace(logits=logits, cache=None)


def decode_script(whisper, text, seconds):
    network, processor = whisper
    tokenizer = processor.tokenizer
    tokens = [*tokenizer.encode(text, add_special_tokens=False), tokenizer.eos_token_id]
    samples = np.zeros(16_000 * seconds, np.float32)
    return decode_chunks(ScriptedNetwork(network, tokens), processor, [samples])[0]


@pytest.mark.filterwarnings("ignore")
def test_batch_matches_generate_for_each_language(whisper, real_data):
    network, processor = whisper
    paths = [min((real_data / name).glob("*/*")) for name in ("ravdess", "emodb")]
    chunks = [read_audio(clip) for clip in index_audio_files(paths)]
    for chunk, hypothesis in zip(chunks, decode_chunks(*whisper, chunks), strict=True):
        bands = processor(chunk, sampling_rate=16_000, return_tensors="pt").input_features
        tokens = network.generate(bands, task="transcribe")[0]
        assert hypothesis.text == processor.decode(tokens, skip_special_tokens=True).strip()


def test_language_of_fine_tuned_model_overrides_detection(whisper):
    network, processor = whisper
    scripted = ScriptedNetwork(network, [processor.tokenizer.eos_token_id] * 2)
    scripted.generation_config = GenerationConfig(language="hebrew")
    decode_chunks(scripted, processor, [np.zeros(16_000, np.float32)])
    expected = "<|startoftranscript|><|he|><|transcribe|><|notimestamps|>"
    assert processor.decode(scripted.inputs) == expected


def test_text_with_many_tokens_per_second_is_complete(whisper):
    hypothesis = decode_script(whisper, TELUGU, seconds=3)
    assert len(hypothesis.tokens) > 30 * 3
    assert (hypothesis.text, hypothesis.is_truncated) == (TELUGU, False)


@pytest.mark.parametrize("unit", [" I do not know what to say.", "ლ"])
def test_repetition_loop_is_stopped(whisper, unit):
    hypothesis = decode_script(whisper, unit * 400, seconds=1)
    assert len(hypothesis.tokens) <= 64
    assert not hypothesis.is_truncated


def test_chunk_that_exhausts_decoder_is_split(whisper):
    assert decode_script(whisper, TELUGU * 5, seconds=20).is_truncated

    def decode(chunks):
        return [Hypothesis(0, [], str(len(c)), is_truncated=len(c) > 160_000) for c in chunks]

    samples = synthesize_tone(200, 200, syllables=100)
    (text,) = transcribe_chunks(decode, [samples])
    lengths = list(map(int, text.split()))
    assert sum(lengths) == len(samples)
    assert max(lengths) <= 160_000


@pytest.mark.parametrize(("probability", "text"), [(0.1, "you"), (0.8, "Yeah.")])
def test_isolated_word_is_kept(probability, text):
    hypotheses = [Hypothesis(probability, [], text, is_truncated=False)]
    assert transcribe_chunks(lambda chunks: hypotheses, [synthesize_tone(200, 200)]) == [text]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_audio_without_speech_has_empty_transcript(tmp_path, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("requires a GPU")
    noise = np.random.default_rng(0).normal(size=32_000)
    click = 1e-4 * noise + 0.05 * (np.arange(32_000) // 50 == 180)
    waveforms = [0 * noise, 1e-4 * noise, 1e-3 * noise, 0.02 * noise, click]
    clips = [create_clip(tmp_path / f"{i}.wav", samples) for i, samples in enumerate(waveforms)]
    spec = ExtractorSpec.for_transcriber(describe_model(SPEECH_MODEL))
    assert list(map(decode_transcript, spec.load_extractor(device)(clips))) == [""] * 5


def test_quiet_speech_is_transcribed_in_order(real_data, tmp_path):
    (clip,) = index_audio_files([real_data / "ravdess/Actor_01/03-01-01-01-01-01-01.flac"])
    silent_clip = create_clip(tmp_path / "silent.wav", np.zeros(16_000 * 31))
    quiet_clip = create_clip(tmp_path / "quiet.wav", read_audio(clip) / 20)
    spec = ExtractorSpec.for_transcriber(describe_model(SPEECH_MODEL))
    texts = list(map(decode_transcript, spec.load_extractor()([silent_clip, quiet_clip])))
    assert texts == ["", "Kids are talking by the door."]
