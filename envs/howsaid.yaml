# The libraries that jobs use under `--sdm conda`, at the versions of constraints.txt. howsaid itself
# comes from the environment that starts the run, whose Python version must match this one.
channels:
  - conda-forge
dependencies:
  - python=3.14
  - gensim=4.4.0
  - pip
  - pip:
      - av==19.2.0
      - filelock==4.7.0
      - huggingface-hub==2.10.0
      - jinja2==3.1.6
      - matplotlib==3.11.2
      - numba==0.68.1
      - numpy==2.5.5
      - opensmile==2.6.0
      - pandas==3.1.2
      - peft==0.22.0
      - praat-parselmouth==0.4.7
      - praatio==6.2.2
      - psutil==7.2.2
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - python-calamine==0.12.0
      - pyyaml==6.0.5
      - regex==2027.1.8
      - safetensors==0.8.0
      - scikit-learn==1.10.0
      - scipy==1.18.1
      - soundfile==0.14.0
      - soxr==1.2.0
      - torch==2.16.0
      - torchaudio==2.11.1
      - tqdm==4.70.2
      - transformers==5.27.1
      - webencodings==0.6.1
