"""Assigning a feature to a family by its name."""

import re

# The first pattern that matches the start of a name gives its family.
OPENSMILE_FAMILIES = {
    r"F0(final|semitone)": "F0",
    r"audspec(Rasta)?_lengthL1norm|pcm_RMSenergy|loudness(_sma|Peaks)|equivalentSound": "Energy",
    r"(pcm_fftMag_)?mfcc(\d+V?)?_sma": "MFCC",
    r"pcm_fftMag_|(spectralFlux|alphaRatio|hammarberg|slope).*_sma|logRelF0": "Spectral",
    r"audSpec_Rfilt": "RASTA",
    r"jitter(Local|DDP)|shimmerLocal": "Jitter, shimmer",
    r"voicingFinal|logHNR|HNRdBACF": "Voicing",
    r"pcm_zcr": "Zero crossings",
    r"F[123](frequency|bandwidth|amplitude)": "Formants",
    r"(Mean|Stddev)?(Unv|V)oicedSegment": "Duration",
}
FIRST_WORD_FAMILIES = {"f0": "F0", "energy": "Energy", "mfcc": "MFCC", "duration": "Duration"}


def get_family(name: str) -> str:
    """Return the family of an openSMILE feature `name`, or else the name's first word.

    >>> [get_family(name) for name in ("pcm_zcr_sma_amean", "f0_max", "mfcc12", "tempo.fast", "7")]
    ['Zero crossings', 'F0', 'MFCC', 'tempo', 'Other']
    """
    for pattern, family_name in OPENSMILE_FAMILIES.items():
        if re.match(pattern, name):
            return family_name
    word = re.split(r"[\s_.:/(\[-]+", name.lstrip("_"))[0]
    # Trailing digits are an index in mfcc12, but part of a name such as F1.
    stem = word if len(word) < 3 and not word.isdigit() else word.rstrip("0123456789")
    return FIRST_WORD_FAMILIES.get(stem.lower(), stem or "Other")
