"""The papers' equations in plain numpy, for one pair at a time. `w` maps names to weights.

Ids are whole sequences, ending with the end symbol. Each function yields one logit vector per
target position.
"""

import numpy as np


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def log_softmax(x):
    return x - np.log(np.exp(x).sum())


def affine(w, name, x):
    return w[f"{name}.weight"] @ x + w.get(f"{name}.bias", 0)


def maxout(u):
    return np.maximum(u[0::2], u[1::2])


def previous_embeddings(w, target):
    table = w["target_embedding.weight"]
    return [np.zeros(table.shape[1]), *table[target[:-1]]]


def gates_and_candidate(w, cell, x, h):
    """The GRU whose reset gate acts before the matrix."""
    x_r, x_z, x_n = np.split(x, 3)
    u_r, u_z = np.split(w[f"{cell}.recurrent_gates"], 2)
    r, z = sigmoid(x_r + u_r @ h), sigmoid(x_z + u_z @ h)
    return z, np.tanh(x_n + w[f"{cell}.recurrent_candidate"] @ (r * h))


def cho_encoder_cell(w, cell, x, h):
    z, n = gates_and_candidate(w, cell, x, h)
    return z * h + (1 - z) * n


def bahdanau_cell(w, cell, x, h):
    z, n = gates_and_candidate(w, cell, x, h)
    return (1 - z) * h + z * n


def cho_decoder_cell(w, cell, x, d, context):
    (x_r, x_z, x_n), (c_r, c_z, c_n) = np.split(x, 3), np.split(context, 3)
    u_r, u_z, u = np.split(w[f"{cell}.recurrent"], 3)
    r, z = sigmoid(x_r + u_r @ d + c_r), sigmoid(x_z + u_z @ d + c_z)
    return z * d + (1 - z) * np.tanh(x_n + r * (u @ d + c_n))


def lstm_cell(w, cell, f, h, s):
    z, z_in, z_forget, z_out = np.split(f + w[f"{cell}.recurrent"] @ h, 4)
    kept = sigmoid(z_forget + w[f"{cell}.forget_bias"] + w[f"{cell}.peephole_forget"] * s)
    s = np.tanh(z) * sigmoid(z_in + w[f"{cell}.peephole_in"] * s) + kept * s
    return np.tanh(s) * sigmoid(z_out + w[f"{cell}.peephole_out"] * s), s


def attention_weights(w, s, annotations, prior=0):
    query = affine(w, "attention.query", s)
    e = [
        w["attention.vector"] @ np.tanh(query + affine(w, "attention.key", h)) for h in annotations
    ]
    return np.exp(log_softmax(np.array(e) + prior))


def attend(w, s, annotations):
    return attention_weights(w, s, annotations) @ annotations


def jump_prior(w, annotations, last, covered):
    chances = np.exp(5 * w["jumps.preferences"] - 0.4 * np.abs(np.arange(-7, 9)))
    for j, h in enumerate(annotations):
        near = sum(last[i] * chances[i - j + 7] for i in range(len(last)) if abs(i - j) <= 7)
        [cost] = np.log1p(np.exp(1 + affine(w, "jumps.cost", h)))
        yield np.log(near + chances[-1]) - covered[j] * cost


def cho(w, config, source, target):
    h = np.zeros(config.hidden)
    for e in w["source_embedding.weight"][source]:
        h = cho_encoder_cell(w, "encoder", affine(w, "encoder_input", e), h)
    c = np.tanh(affine(w, "summary", h))
    d = np.tanh(affine(w, "initial", c))
    for e in previous_embeddings(w, target):
        x, context = affine(w, "decoder_input", e), affine(w, "decoder_context", c)
        d = cho_decoder_cell(w, "decoder", x, d, context)
        u = (
            affine(w, "output_state", d)
            + affine(w, "output_word", e)
            + affine(w, "output_context", c)
        )
        yield affine(w, "softmax", affine(w, "low_rank", maxout(u)))


def seq2seq(w, config, source, target):
    states = [(np.zeros(config.hidden), np.zeros(config.hidden))] * config.layers

    def advance(side, x):
        for k in range(config.layers):
            states[k] = lstm_cell(w, f"{side}.{k}", affine(w, f"{side}_inputs.{k}", x), *states[k])
            x = states[k][0]
        return x

    words = source[:-1][::-1] if config.reverse_source else source[:-1]
    for e in w["source_embedding.weight"][[*words, source[-1]]]:
        advance("encoder", e)
    for e in previous_embeddings(w, target):
        yield affine(w, "softmax", advance("decoder", e))


def rnnsearch(w, config, source, target):
    def read(way, embeddings):
        h = np.zeros(config.encoder_hidden)
        for e in embeddings:
            h = bahdanau_cell(w, f"{way}_encoder", affine(w, f"{way}_input", e), h)
            yield h

    if config.copying:  # which ties all three tables, and scales the embeddings
        table = w["target_embedding.weight"]
        scaled = table * config.embedding**0.5
        w = w | {"softmax.weight": table}
        w = w | {"source_embedding.weight": scaled, "target_embedding.weight": scaled}
    embeddings = w["source_embedding.weight"][source]
    forward, backward = (
        list(read("forward", embeddings)),
        list(read("backward", embeddings[::-1]))[::-1],
    )
    annotations = np.hstack([forward, backward])
    s = np.tanh(affine(w, "initial", backward[0]))
    alpha, covered = np.full(len(source), 1 / len(source)), np.zeros(len(source))
    for e in previous_embeddings(w, target):
        x = affine(w, "decoder_input", e)
        if config.conditional:
            s = bahdanau_cell(w, "word_cell", x, s)
            prior = list(jump_prior(w, annotations, alpha, covered)) if config.jumps else 0
            alpha = attention_weights(w, s, annotations, prior)
            c, covered = alpha @ annotations, covered + alpha
            shown = s = bahdanau_cell(w, "decoder", affine(w, "decoder_context", c), s)
        else:
            shown, c = s, attend(w, s, annotations)
            s = bahdanau_cell(w, "decoder", x + affine(w, "decoder_context", c), s)
        t = affine(w, "output_state_context", np.hstack([shown, c])) + affine(w, "output_word", e)
        t = affine(w, "bottleneck", maxout(t)) + alpha @ embeddings if config.copying else maxout(t)
        yield affine(w, "softmax", t)


def lifted(w, config, column, k, f, h):
    below = np.hstack([f[: len(f) // 2], h]) if config.fast_forward else h
    return affine(w, f"{column}.links.{k - 1}", below)


def encoder_column(w, config, column, source, direction):
    f = [affine(w, f"{column}.first", e) for e in w["source_embedding.weight"][source]]
    outputs = [None] * len(source)
    for k in range(config.encoder_layers):
        if k:
            f = [lifted(w, config, column, k, *both) for both in zip(f, outputs, strict=True)]
        h = s = np.zeros(config.hidden)
        for t in range(len(source))[:: direction * (-1) ** k if config.interleave else 1]:
            h, s = lstm_cell(w, f"{column}.cells.{k}", f[t], h, s)
            outputs[t] = h
    return np.array(outputs), np.array(f)


def deep(w, config, source, target):
    h1, f1 = encoder_column(w, config, "first_column", source, 1)
    h2, f2 = encoder_column(w, config, "second_column", source, -1)
    states = [(np.zeros(config.hidden), np.zeros(config.hidden))] * config.decoder_layers
    for e in previous_embeddings(w, target):
        if config.architecture == "deep-ed":
            c = np.hstack([h1[-1], h2.max(0), f1.max(0), f2.max(0)])
        else:
            c = attend(w, states[0][0], np.hstack([h1, h2, f1, f2]) @ w["projection.weight"].T)
        f = affine(w, "decoder.first", e) + affine(w, "decoder_context", c)
        for k in range(config.decoder_layers):
            if k:
                f = lifted(w, config, "decoder", k, f, states[k - 1][0])
            states[k] = lstm_cell(w, f"decoder.cells.{k}", f, *states[k])
        yield affine(w, "softmax", states[-1][0])


def layer_norm(w, name, x):
    x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    return x * w[f"{name}.weight"] + w[f"{name}.bias"]


def local_bias(side, head, step):
    """`step` is how far the key lies to the right of the query."""
    if side == "encoder":
        return [-1.5 * abs(step + 1), -1.5 * abs(step - 1), -0.4 * abs(step), 0][head % 4]
    return [-1.5 * abs(step + 1), 0.7 * step, 0.25 * step, 0][head % 4]


def multi_head(w, config, name, x, others, bias=lambda head, key: 0):
    keys, values = np.split(np.array([affine(w, f"{name}.key_and_value", o) for o in others]), 2, 1)
    heads = []
    for head, units in enumerate(np.split(np.arange(config.embedding), config.heads)):
        scores = keys[:, units] @ affine(w, f"{name}.query", x)[units] / np.sqrt(len(units))
        scores += [bias(head, key) for key in range(len(keys))]
        heads.append(np.exp(log_softmax(scores)) @ values[:, units])
    return affine(w, f"{name}.output", np.hstack(heads))


def transformer_stack(w, config, side, embedded, encoded=None):
    def sublayer(name, xs, at):
        def bias(head, key):
            return local_bias(side, head, key - at) if config.local_bias else 0

        if name.endswith("own"):
            others = xs if encoded is None else xs[: at + 1]
            return multi_head(w, config, name, xs[at], others, bias)
        if name.endswith("source"):
            return multi_head(w, config, name, xs[at], encoded)
        return affine(w, f"{name}narrow", np.maximum(affine(w, f"{name}widen", xs[at]), 0))

    xs = np.array(embedded)
    for position, i in np.ndindex(len(xs), config.embedding // 2):
        angle = position / 10000 ** (2 * i / config.embedding)
        xs[position, 2 * i : 2 * i + 2] += np.sin(angle), np.cos(angle)
    for layer in range(getattr(config, f"{side}_layers")):
        for n, part in enumerate(["own", ""] if encoded is None else ["own", "source", ""]):
            norm = f"{side}.{layer}.norms.{n}"
            read = layer_norm(w, norm, xs) if config.layer_norm else xs
            xs = xs + [sublayer(f"{side}.{layer}.{part}", read, at) for at in range(len(xs))]
            xs = xs if config.layer_norm else layer_norm(w, norm, xs)
    last_norm = "encoder_norm" if encoded is None else "output_norm"
    return layer_norm(w, last_norm, xs) if config.layer_norm else xs


def transformer(w, config, source, target):
    encoded = transformer_stack(w, config, "encoder", w["source_embedding.weight"][source])
    for x in transformer_stack(w, config, "decoder", previous_embeddings(w, target), encoded):
        yield affine(w, "softmax", x)


def cslm(w, config, source, target):
    history = [np.zeros(config.embedding)] * config.order
    for e in previous_embeddings(w, target):
        history.append(e)
        hidden = np.maximum(affine(w, "first", np.hstack(history[1 - config.order :])), 0)
        yield affine(w, "softmax", np.maximum(affine(w, "second", hidden), 0))


def log_probability(w, config, source, target):
    """`source` and `target` are without the end symbol, 0."""
    models = {"cho": cho, "seq2seq": seq2seq, "rnnsearch": rnnsearch, "cslm": cslm}
    models["transformer"] = transformer
    source, target = [*source, 0], [*target, 0]
    logits = models.get(config.architecture, deep)(w, config, source, target)
    if config.self_normalised:
        logits = (-np.log1p(np.exp(-row)) for row in logits)
    rows = map(log_softmax, logits)
    return sum(row[word] for row, word in zip(rows, target, strict=True))


def weights_of(module, prefix=""):
    return {prefix + name: w.detach().double().numpy() for name, w in module.named_parameters()}
