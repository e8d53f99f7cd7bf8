"""Small encoders with random weights, saved as local model directories."""

import torch
import transformers

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "day"]
SIZES = {
    "hidden_size": 32,
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "intermediate_size": 32,
}
WAVEFORM_SIZES = SIZES | {"conv_dim": [16] * 7, "num_conv_pos_embeddings": 16}


def save_model(directory, model_type, seed=0, **options):
    """Save a network of `model_type` with its preprocessor, and return both."""
    torch.manual_seed(seed)
    if model_type == "whisper":
        sizes = {"d_model": 48, "encoder_layers": 3, "decoder_layers": 1, "encoder_ffn_dim": 32}
        sizes |= {"decoder_ffn_dim": 32, "init_std": 0.2}
        preprocessor = transformers.WhisperFeatureExtractor()
    elif model_type in ("bert", "roberta"):
        sizes = SIZES | {"vocab_size": len(WORDS), "pad_token_id": 0}
        preprocessor = transformers.BertTokenizer(vocab={w: i for i, w in enumerate(WORDS)})
    else:
        sizes = WAVEFORM_SIZES | {"initializer_range": 0.2}
        preprocessor = transformers.Wav2Vec2FeatureExtractor()
    config = transformers.AutoConfig.for_model(model_type, **sizes | options)
    network = transformers.AutoModel.from_config(config).eval().requires_grad_(False)
    network.save_pretrained(directory)
    preprocessor.save_pretrained(directory)
    return network, preprocessor
