"""Human-readable descriptions of feature names."""

import re

# openSMILE's frame-level descriptors. Each pattern must match a whole name.
DESCRIPTORS = {
    r"F0final": "pitch",
    r"F0semitoneFrom27\.5Hz": "pitch in semitones",
    r"audspec_lengthL1norm|loudness": "loudness",
    r"audspecRasta_lengthL1norm": "RASTA-filtered loudness",
    r"pcm_RMSenergy": "RMS energy",
    r"pcm_zcr": "zero-crossing rate",
    r"audSpec_Rfilt(\d+)": r"RASTA-filtered auditory band \1",
    r"mfcc(\d+)": r"MFCC \1",
    r"fband(\d+)-(\d+)": r"energy at \1–\2 Hz",
    r"spectralRollOff(\d+)\.0": r"frequency below which \1% of the energy lies",
    r"spectralCentroid": "spectral centroid",
    r"spectralEntropy": "spectral entropy",
    r"spectralFlux": "spectral flux",
    r"spectralHarmonicity": "spectral harmonicity",
    r"spectralKurtosis": "spectral kurtosis",
    r"spectralSkewness": "spectral skewness",
    r"spectralSlope": "spectral slope",
    r"spectralVariance": "spectral variance",
    r"psySharpness": "perceived sharpness",
    r"jitterLocal": "jitter",
    r"jitterDDP": "jitter of the jitter",
    r"shimmerLocal(?:dB)?": "shimmer",
    r"logHNR|HNRdBACF": "harmonics-to-noise ratio",
    r"voicingFinalUnclipped": "probability of voicing",
    r"logRelF0-H1-H2": "first harmonic against the second",
    r"logRelF0-H1-A3": "first harmonic against the third formant",
    r"F(\d)(frequency|bandwidth)": r"\2 of formant \1",
    r"F(\d)amplitudeLogRelF0": r"level of formant \1",
    r"alphaRatio": "alpha ratio",
    r"hammarbergIndex": "Hammarberg index",
    r"slope(\d+)-(\d+)": r"spectral slope at \1–\2 Hz",
}
# openSMILE's functionals over frames.
FUNCTIONALS = {
    r"amean": "mean",
    r"posamean": "mean of the positive values",
    r"qmean": "mean square",
    r"rqmean": "root mean square",
    r"stddev": "standard deviation",
    r"stddevNorm": "standard deviation over the mean",
    r"(skewness|kurtosis|flatness|range)": r"\1",
    r"centroid": "center of gravity in time",
    r"quartile1": "lower quartile",
    r"quartile2|percentile50\.0": "median",
    r"quartile3": "upper quartile",
    r"percentile1\.0": "1st percentile",
    r"percentile(\d+)\.0": r"\1th percentile",
    r"iqr1-2": "lower quartile to median",
    r"iqr2-3": "median to upper quartile",
    r"iqr1-3": "interquartile range",
    r"pctlrange0-1": "1st to 99th percentile",
    r"pctlrange0-2": "20th to 80th percentile",
    r"upleveltime(\d+)": r"time above \1% of its range",
    r"downleveltime(\d+)": r"time below \1% of its range",
    r"risetime": "time spent rising",
    r"falltime": "time spent falling",
    r"(left|right)ctime": r"time spent curving \1",
    r"maxPos": "time of the maximum",
    r"minPos": "time of the minimum",
    r"linregc1": "slope of a fitted line",
    r"linregc2": "offset of a fitted line",
    r"linregerrQ": "error of a fitted line",
    r"qregc1": "curvature of a fitted parabola",
    r"qregc2": "linear term of a fitted parabola",
    r"qregc3": "offset of a fitted parabola",
    r"qregerrQ": "error of a fitted parabola",
    r"lpc(\d)": r"linear prediction coefficient \1",
    r"lpgain": "linear prediction gain",
    r"meanPeakDist": "mean time between peaks",
    r"peakDistStddev": "deviation of the time between peaks",
    r"peakMean(?:Abs)?": "mean of the peaks",
    r"peakMeanRel": "mean of the peaks over the mean",
    r"peakMeanMeanDist": "mean of the peaks less the mean",
    r"peakRangeAbs": "range of the peaks",
    r"peakRangeRel": "relative range of the peaks",
    r"minRangeRel": "relative range of the troughs",
    r"meanRisingSlope": "mean slope of the rises",
    r"meanFallingSlope": "mean slope of the falls",
    r"stddevRisingSlope": "deviation of the rises' slopes",
    r"stddevFallingSlope": "deviation of the falls' slopes",
    r"maxSegLen": "longest segment",
    r"minSegLen": "shortest segment",
    r"meanSegLen": "mean length of a segment",
    r"segLenStddev": "deviation of the segments' lengths",
    r"nnz": "share of frames that are not zero",
    r"duration": "length of the recording",
}
GLOBAL_FEATURES = {
    r"loudnessPeaksPerSec": "Loudness peaks a second",
    r"VoicedSegmentsPerSec": "Voiced stretches a second",
    r"Mean(Unv|V)oicedSegmentLength(?:Sec)?": r"\1oiced stretches: mean length",
    r"Stddev(Unv|V)oicedSegmentLength(?:Sec)?": r"\1oiced stretches: deviation of the lengths",
    r"equivalentSoundLevel_dBp": "Sound level",
}
OPENSMILE_NAME = re.compile(
    r"(?:pcm_fftMag_)?(?P<head>.+?)(?P<frames>U?V)?(?P<band>\d+-\d+)?_sma(?:3|3nz)?"
    r"(?P<change>_de)?(?:\[(?P<number>\d+)\])?_(?:ff0_(?P<f0_change>de_)?)?(?P<functional>.+)"
)
FRAMES = {None: "", "V": " in voiced frames", "UV": " in unvoiced frames"}

SYLLABLE_CONTOURS = {"f0_diff": "Change in pitch", "f0": "Pitch", "energy": "Energy"}
SYLLABLE_STATISTICS = {
    "max": "maximum",
    "min": "minimum",
    "var": "variance",
    "peak_position": "position of the peak",
    "amplitude_tilt": "rise against fall, in size",
    "duration_tilt": "rise against fall, in time",
}


def describe_feature(name: str, kind: str) -> str:
    """Describe the feature `name` of a set of this `kind`. An unknown name is returned as is.

    >>> describe_feature("pcm_fftMag_mfcc_sma_de[3]_quartile2", "opensmile")
    'Change in MFCC 3: median'
    >>> describe_feature("f0_max_to_end", "initial")
    'Pitch: maximum, from each syllable to the end'
    """
    if kind == "initial":
        return _describe_initial_feature(name)
    if kind == "layers":
        number = int(name.removeprefix("layer_"))
        return f"Layer {number}" if number else "Layer 0 (the embedding)"
    return _describe_opensmile_feature(name) or _expand_template(name, GLOBAL_FEATURES) or name


def _describe_opensmile_feature(name: str) -> str | None:
    parts = OPENSMILE_NAME.fullmatch(name)
    if not parts:
        return None
    descriptor = _expand_template(
        parts["head"] + (parts["band"] or parts["number"] or ""), DESCRIPTORS
    )
    functional = _expand_template(parts["functional"], FUNCTIONALS)
    if not (descriptor and functional):
        return None
    change = "change in " if parts["change"] or parts["f0_change"] else ""
    text = f"{change}{descriptor}{FRAMES[parts['frames']]}: {functional}"
    return text[0].upper() + text[1:]


def _expand_template(name: str, templates: dict[str, str]) -> str | None:
    for pattern, template in templates.items():
        if match := re.fullmatch(pattern, name):
            return match.expand(template)
    return None


def _describe_initial_feature(name: str) -> str:
    if name == "f0_centroid":
        return "Pitch: center of gravity in time (F0 centroid)"
    if name == "duration":
        return "Duration of each syllable"
    if name.startswith("mfcc_"):
        return f"MFCC {int(name.removeprefix('mfcc_'))}: mean, in each syllable"
    contour = next(contour for contour in SYLLABLE_CONTOURS if name.startswith(contour))
    statistic = name.removeprefix(f"{contour}_").removesuffix("_to_end")
    span = "from each syllable to the end" if name.endswith("_to_end") else "in each syllable"
    return f"{SYLLABLE_CONTOURS[contour]}: {SYLLABLE_STATISTICS.get(statistic, statistic)}, {span}"
