# The demo, and a template for a config of your own. docs/config.md lists every key.
# Both corpora are synthetic. Relative paths start at the working directory.

corpora:
  synthetic_valence:
    format: table # docs/corpora.md lists the other formats
    path: demo/valence/utterances.csv
    # audio_dir: wav                              # where the table's audio paths start
    # columns: {file: Filename, speaker: Subject} # ours: theirs
    # transcribe: openai/whisper-small            # fills in missing text
  synthetic_questions:
    format: folder
    path: demo/questions
    pattern: "{speaker}_{phrase}_{prosody}.opus" # each {name} becomes a column

fusion:
  valence: # the study's name, and its directory under results/fusion
    corpus: synthetic_valence
    target: [rater1, rater2, rater3] # a column, or a column for each rater
    word_vectors: demo/valence/word_vectors.txt
    # methods: [acoustic, lexical, concat, sum, product, outer, cbp] # also attention, late, baseline
    folds: speaker # or a number of speaker groups, or `split` for the corpus's own
    # One seed and one grid point keep the demo quick. Without these keys you get the paper's
    # three seeds and its whole grid.
    seeds: 1
    grid:
      conv_kernels: [64]
      gru_layers: [1]
      gru_width: [32]
      dense_width: [0]
      cbp_width: [256]
    # search: halving                           # drops weak grid points early
    # acoustic_features: openai/whisper-small   # in place of mel filterbanks
    # lexical_features: FacebookAI/roberta-base # in place of word_vectors
    # task: regression                          # predicts the raters' mean
    # final_model: true                         # one more model, on all speakers, for `predict`
    # systems:                                  # compares any features; in place of `methods`
    #   paper: {method: acoustic}
    #   egemaps: {method: baseline, acoustic_features: egemaps}
    # where: {gender: [female]}                 # keeps the matching rows

pfc:
  questions:
    corpus: synthetic_questions
    prosody: prosody # the column of prosody classes
    content: phrase # the column of content classes; optional
    feature_sets: [initial, is11] # also egemaps, compare, your own table, a Hugging Face model
