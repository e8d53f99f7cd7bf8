"""A synthetic tree in the layout of the IEMOCAP release, with its irregularities.

python tests/iemocap_tree.py DIRECTORY    # full size: 10,039 turns, 12.5 hours, 1.4 GB
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile

FULL_TURNS, FULL_DIALOGS, FULL_HOURS = 10_039, 151, 12.5
RATE = 16_000
SCALES = ("valence", "arousal", "dominance")
WORDS = (
    ["bad", "wrong", "lost", "never", "worst"],
    ["table", "monday", "paper", "street", "number"],
    ["good", "great", "love", "best", "won"],
)
FILLERS = ["well,", "I", "don't", "think", "that's", "the", "it", "is", "we", "know"]
EMOTIONS = ({"ang": "angry", "fru": "frustrated"}, {"neu": "neutral"}, {"hap": "happy"})


def write_tree(root, turns=120, hours=None, seed=0):
    """Write the tree under `root`, and return the expected rows, indexed by turn.

    The columns are speaker, partner, session, gender, scripted, emotion, text and the three
    scales, each with the outside raters' values joined by `|`. Without `hours`, turns last about
    half a second. Pitch and words both follow valence, so that a model can learn it.
    """
    rng = np.random.default_rng(seed)
    seconds = rng.lognormal(0, 0.6 if hours else 0.1, turns).clip(0.15, 7)
    seconds *= (hours * 3600 if hours else turns / 2) / seconds.sum()
    dialogs = max(10, round(turns * FULL_DIALOGS / FULL_TURNS))
    expected = []
    for number, numbers in enumerate(np.array_split(np.arange(turns), dialogs)):
        expected += _write_dialog(Path(root), number, numbers, seconds[numbers], rng)
    return pd.DataFrame(expected).set_index("id").sort_index()


def _write_dialog(root, number, turn_numbers, lengths, rng):
    cycle, session = divmod(number, 5)
    kind = ["impro{:02}", "script{:02}_1b", "impro{:02}a", "script{:02}_2"][cycle % 4]
    dialog = f"Ses0{session + 1}{'FM'[number % 2]}_{kind.format(cycle + 1)}"
    scripted = "script" in dialog
    directory = root / f"Session{session + 1}"
    wavs = directory / "sentences" / "wav" / dialog
    wavs.mkdir(parents=True)
    labels, transcript, expected = (
        ["% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]", ""],
        [],
        [],
    )
    start = 2.0
    for index, (turn_number, seconds) in enumerate(zip(turn_numbers, lengths, strict=True)):
        letter, partner = ("FM", "MF")[index % 2]
        turn = f"{dialog}_{letter}{index // 2:03}"
        valence_class = (index // 2 + cycle) % 3
        # A script has the same lines in every session.
        text = _generate_sentence(
            valence_class, np.random.default_rng([cycle, index]) if scripted else rng
        )
        tagged_text = f"{text} [LAUGHTER]" if turn_number % 7 == 3 else text
        if turn_number % 50 == 9:
            tagged_text, text = "[BREATHING]", ""
        code = "xxx" if turn_number % 5 == 4 else rng.choice(list(EMOTIONS[valence_class]))
        lines, ratings = _generate_rating_lines(turn_number, valence_class, letter, rng)
        end = start + seconds
        labels += [
            f"[{start:.4f} - {end:.4f}]\t{turn}\t{code}\t[3.5000, 3.0000, 2.0000]",
            *lines,
            "",
        ]
        transcript.append(f"{turn} [{start:08.4f}-{end:08.4f}]: {tagged_text}")
        if index % 6 == 1:
            transcript += [
                f"{partner}: Mm-hmm.",
                f"{dialog}_{partner}XX{index} [001.0-002.0]: Yes.",
            ]
        soundfile.write(
            wavs / f"{turn}.wav",
            _synthesize_voice(seconds, valence_class, letter, rng),
            RATE,
            "PCM_16",
        )
        start = end
        expected.append(
            {
                "id": turn,
                "speaker": dialog[:5] + letter,
                "partner": dialog[:5] + partner,
                "session": dialog[:5],
                "gender": {"F": "female", "M": "male"}[letter],
                "scripted": str(scripted).lower(),
                "emotion": EMOTIONS[valence_class].get(code, ""),
                "text": text,
                **ratings,
            }
        )
    reversed_scale = "".join(f"{turn['id']} :act 1; :val 5; :dom 1; ()\n" for turn in expected)
    newline = "\r\n" if number % 2 else "\n"
    for name, content in {
        f"dialog/EmoEvaluation/{dialog}.txt": newline.join(labels).encode(),
        f"dialog/transcriptions/{dialog}.txt": newline.join(transcript).encode(),
        f"dialog/EmoEvaluation/Attribute/{dialog}_e3_atr.txt": reversed_scale.encode(),
        f"dialog/EmoEvaluation/._{dialog}.txt": b"\x00\x05\x16\x07\xff",
        f"dialog/transcriptions/._{dialog}.txt": b"\x00\x05\x16\x07\xff",
        f"sentences/wav/{dialog}/._{expected[0]['id']}.wav": b"\x00\x05\x16\x07\xff",
        f"sentences/wav/{dialog}/{expected[0]['id']}.pk": b"\x01\x02",
        f"sentences/wav/{dialog}/{dialog}_F999.wav": b"",
    }.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)
    return expected


def _generate_sentence(valence_class, rng):
    words = [*rng.choice(FILLERS, rng.integers(1, 20)), rng.choice(WORDS[valence_class])]
    return " ".join(words).capitalize() + rng.choice([".", "?", "!"])


def _generate_rating_lines(turn_number, valence_class, letter, rng):
    """Return two or three external raters' lines, among lines that the reader must ignore."""
    values_by_rater = rng.integers(1, 6, (3 if turn_number % 4 == 0 else 2, 3)).astype(object)
    values_by_rater[:, 0] = (
        rng.normal(1.6 + 1.4 * valence_class, 0.5, len(values_by_rater))
        .round()
        .clip(1, 5)
        .astype(int)
    )
    if turn_number % 11 == 5:
        values_by_rater[1, turn_number % 3] = ""
    if turn_number % 37 == 6:
        values_by_rater[0, 0] = (0, 0, 6)[valence_class]
    lines = ["C-E2:\tHappiness;\t()", "C-E4:\tAnger; Other;\t(val 1; act 1; dom 1; at 3 seconds)"]
    lines += [f"C-{letter}1:\tNeutral;\t()"] * (turn_number % 2)
    for rater, (valence, arousal, dominance) in enumerate(values_by_rater, 2):
        lines.append(f"A-E{rater}:\tval {valence}; act {arousal}; dom  {dominance};\t(4 or 5)")
    lines += [f"A-{letter}1:\tval {5 - 2 * valence_class}; act 4; dom  3;\t()"] * (turn_number % 2)
    ratings = {
        scale: "|".join(str(min(max(value, 1), 5)) for value in values if value != "")
        for scale, values in zip(SCALES, values_by_rater.T, strict=True)
    }
    return lines, ratings


def _synthesize_voice(seconds, valence_class, letter, rng):
    time = np.arange(round(seconds * RATE), dtype=np.float32) / RATE
    hz = {"F": 190, "M": 120}[letter] * 1.3 ** (valence_class - 1) * rng.uniform(0.9, 1.1)
    phase = np.float32(hz) * time
    sawtooth = phase - np.floor(phase) - 0.5
    return 0.1 * (1 + valence_class) * sawtooth + 0.02 * (rng.random(len(time), np.float32) - 0.5)


if __name__ == "__main__":
    write_tree(sys.argv[1], FULL_TURNS, FULL_HOURS)
