"""Architectures, one per file, built from the shared `layers`.

Every model is a Flax NNX module that implements this contract:

    model = Model(num_classes, input_shape, *, dtype, rngs, **config.model)
    logits = model(segments, key)

- `num_classes` and `input_shape` are passed by position.
- `dtype` is the compute dtype. Parameters stay float32.
- `segments` is float32 `[batch, *input_shape]`, as the front end's `normalize` returns it. By
  default, it is log-mels of `[batch, frames, bands]`, with each segment's level normalized.
- `key` is a PRNG key in training and `None` otherwise. It alone enables dropout and batch
  statistics, so a model holds no RNG state and no mode.
- `logits` is `[batch, num_classes]`.

The rest is optional:

- `embed(segments, key)` returns `[batch, embedding_size]`, and `classify(embeddings)` returns the
  logits. Embeddings need both. `model.Model` composes them.
- `describe(segments)` and `solve(features, labels)` define a head that is fitted in closed form.
  The first returns fixed features, `[batch, feature_count]`. The second takes them as NumPy arrays,
  and sets variables that are not parameters. It runs before training and before a refit, on
  training segments with no augmentation but EQ.
- `hears`, a class attribute, names a module of `features.frontends`. The default is `"log_mel"`.
  With `"descriptors"`, `segments` is `[batch, 50]` and `input_shape` is `(50,)`.
- `display_name`, a class attribute, is the model's name in reports, such as `"CNN-TE"`. It is not
  inherited, and the default is the class's name.
- A subclass of `classical.Classical` is fitted in one pass on the host, with no gradients. It
  needs a front end that gives one vector for each segment.
"""
