"""A new model from a pretrained BERT."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import torch
import torch.nn.functional as F
from tokenizers import Tokenizer
from torch import Tensor, nn
from transformers import AutoTokenizer, BertModel

from recipe_embed.text import lexicon_keys
from training.checkpoint import Checkpoint
from training.config import Config
from training.corpus import WISHES, WORDINGS, Example, words_of
from training.layers import ClsLayer, Layer
from training.model import Bert, Dimensions, RecipeModel
from training.precision import mixed_precision

_FREQUENCY_POWER = 0.75  # how much more of the space the common words get
_SAMPLE = 40_000  # recipes whose words are counted


@torch.no_grad()
def from_pretrained(config: Config, examples: Sequence[Example]) -> Checkpoint:
    source = BertModel.from_pretrained(config.pretrained, add_pooling_layer=False).eval()
    tokenizer: Tokenizer = AutoTokenizer.from_pretrained(config.pretrained).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    sample = examples[:: -(-len(examples) // _SAMPLE)]
    counts, spellings = _word_counts(tokenizer, sample) if config.model["words"] else (Counter(), {})
    lexicon = [word for word, _ in counts.most_common(config.model["words"])]
    bert, width = source.config, source.config.hidden_size
    sizes = {"part_width": width, "dim": width, **config.model, "words": len(lexicon)}
    dims = Dimensions(
        bert.vocab_size, bert.max_position_embeddings, width, bert.num_attention_heads, bert.intermediate_size,
        bert.num_hidden_layers, **sizes,
    )  # fmt: skip
    model = RecipeModel(dims)
    _copy_bert(source, model.bert)
    if model.bert.lexicon:
        vectors = model.bert.lexicon.weight.normal_()
        named = Counter(word for e in sample for word in set(words_of(" ".join([e.features.title, *e.features.names]))))
        meanings = _word_vectors(source, tokenizer, [spellings[word] for word in lexicon])
        vectors[1 : 1 + len(lexicon)] = _spread(meanings, torch.tensor([named[word] + 0.25 for word in lexicon]))
        rarity = torch.tensor([len(sample) / counts[word] + 1 for word in lexicon]).log().clamp(max=7) / 7
        model.bert.word_log_weights.weight[1 : 1 + len(lexicon), 0] = rarity.sqrt().log()
    return Checkpoint(model, tokenizer, lexicon)


def _word_counts(tokenizer: Tokenizer, examples: Sequence[Example]) -> tuple[Counter[str], dict[str, str]]:
    """In how many recipes each word occurs, and its commonest spelling."""
    written: Counter[str] = Counter(f"{WORDINGS} {WISHES}".lower().split() * 3)
    for example in examples:
        features = example.features
        written.update(
            dict.fromkeys(
                " ".join([features.title, *features.names, features.steps, example.description]).lower().split(), 1
            )
        )
    counts: Counter[str] = Counter()
    spellings: dict[str, str] = {}
    common = written.most_common()
    for (word, count), encoding in zip(
        common, tokenizer.encode_batch([w for w, _ in common], add_special_tokens=False), strict=True
    ):
        keys = list(lexicon_keys(encoding.tokens).values())
        for key in keys:
            counts[key] += count
            spellings.setdefault(key, word if len(keys) == 1 and word.isalpha() else key)
    return counts, spellings


def _word_vectors(source: BertModel, tokenizer: Tokenizer, words: list[str]) -> Tensor:
    """BERT's reading of each word alone."""
    ids = [encoding.ids for encoding in tokenizer.encode_batch(words)]
    vectors = torch.empty(len(words), source.config.hidden_size)
    for length in set(map(len, ids)):
        for rows in torch.tensor([row for row, tokens in enumerate(ids) if len(tokens) == length]).split(256):
            with mixed_precision("cpu"):
                states = source(torch.tensor([ids[row] for row in rows])).last_hidden_state
            vectors[rows] = states.float().mean(1)
    return F.normalize(vectors)


def _spread(vectors: Tensor, frequencies: Tensor) -> Tensor:
    """Whiten. To a general model all foods are alike, but here leek must not match onion."""
    shares = F.normalize(frequencies**_FREQUENCY_POWER, p=1, dim=0)
    vectors = vectors - shares @ vectors
    variances, axes = torch.linalg.eigh((vectors.T * shares) @ vectors)
    vectors = vectors @ (axes / variances.clamp(min=variances.mean().item() / 20).sqrt()) @ axes.T
    return F.normalize(vectors) * vectors.shape[1] ** 0.5


def _copy_bert(source: BertModel, bert: Bert) -> None:
    embeddings, layers = source.embeddings, list(source.encoder.layer)
    bert.tokens.weight.copy_(embeddings.word_embeddings.weight)
    bert.positions.weight.copy_(embeddings.position_embeddings.weight + embeddings.token_type_embeddings.weight[0])
    bert.embedding_norm.load_state_dict(embeddings.LayerNorm.state_dict())
    for pretrained, layer in zip(layers, chain(bert.layers, [bert.last.layer]), strict=True):
        _copy_layer(pretrained, layer)
    if bert.early_exit:
        _copy_layer(layers[min(1, len(layers) - 1)], bert.early_exit.layer)
        # An early [CLS] means little until it is trained, so it starts quiet.
        bert.early_exit.layer.output_norm.weight.fill_(0.02)
        bert.early_exit.layer.output_norm.bias.zero_()


def _copy_layer(source: nn.Module, layer: nn.Module) -> None:
    assert isinstance(layer, Layer | ClsLayer)
    weights = source.state_dict()
    for name, dense in (("attention.output", layer.merge), ("intermediate", layer.expand), ("output", layer.contract)):
        inputs, outputs = dense.weight.shape  # the early exit keeps only some of the feed-forward units
        weight, bias = weights[f"{name}.dense.weight"].T[:inputs, :outputs], weights[f"{name}.dense.bias"][:outputs]
        dense.load_state_dict({"weight": weight, "bias": bias}, False)
    for name, norm in (("attention.output", layer.attention_norm), ("output", layer.output_norm)):
        norm.load_state_dict({key: weights[f"{name}.LayerNorm.{key}"] for key in ("weight", "bias")})
    query, key, value = (weights[f"attention.self.{name}.weight"] for name in ("query", "key", "value"))
    biases = [weights[f"attention.self.{name}.bias"] for name in ("query", "key", "value")]
    if isinstance(layer, Layer):
        layer.query_key_value.load_state_dict(
            {"weight": torch.cat([query, key, value]).T, "bias": torch.cat(biases)}, False
        )
        return
    # Softmax ignores the key's bias, and its weights sum to 1, so the value's bias moves on into the next matrix.
    layer.query.load_state_dict({"weight": query.T, "bias": biases[0]}, False)
    layer.key.weight.copy_(key.unflatten(0, (layer.heads, -1)) / layer.head_width**0.5)
    layer.value.weight.copy_(value.unflatten(0, (layer.heads, -1)).transpose(1, 2))
    layer.merge.load_state_dict({"bias": layer.merge(biases[2])}, False)
