//! BERT's encoder on candle, for one text at a time.

use candle_core::{DType, Device, Result, Tensor, bail};
use serde::Deserialize;
use serde_json::Value;

/// What is needed of config.json.
#[derive(Deserialize)]
pub(super) struct Config {
    num_hidden_layers: usize,
    num_attention_heads: std::num::NonZeroUsize,
    layer_norm_eps: f64,
    pub max_position_embeddings: usize,
}

/// How the tokens' vectors become the text's.
#[derive(Clone, Copy)]
pub(super) enum Pooling {
    Mean,
    First,
}

pub(super) struct Bert {
    words: Tensor,
    /// With the embedding of the first segment, the only one used, added in.
    positions: Tensor,
    norm: Affine,
    layers: Vec<Layer>,
    heads: usize,
    epsilon: f64,
}

struct Layer {
    query: Affine,
    key: Affine,
    value: Affine,
    attention_out: Affine,
    attention_norm: Affine,
    widen: Affine,
    narrow: Affine,
    norm: Affine,
}

/// The weight and bias of a dense layer or a layer norm.
struct Affine {
    weight: Tensor,
    bias: Tensor,
}

/// Another architecture may have weights of the same names, and would give wrong vectors in silence.
pub(super) fn require_supported(config: &Value) -> crate::Result<()> {
    for (key, supported) in [
        ("model_type", "bert"),
        ("hidden_act", "gelu"),
        ("position_embedding_type", "absolute"),
    ] {
        if let Some(other) = config[key].as_str().filter(|value| *value != supported) {
            return Err(crate::Error::failed(format_args!(
                "its `{key}` is `{other}`, and only `{supported}` runs in the process; serve it, and use `provider: openai`"
            )));
        }
    }
    Ok(())
}

impl Bert {
    pub(super) fn load(config: &Config, safetensors: &[u8]) -> Result<Self> {
        let tensors = candle_core::safetensors::load_buffer(safetensors, &Device::Cpu)?;
        let tensor = |name: &str| match tensors
            .get(name)
            .or_else(|| tensors.get(&format!("bert.{name}")))
        {
            Some(tensor) => tensor.to_dtype(DType::F32),
            None => bail!("it has no tensor `{name}`"),
        };
        let affine = |name: &str| -> Result<_> {
            Ok(Affine {
                weight: tensor(&format!("{name}.weight"))?,
                bias: tensor(&format!("{name}.bias"))?,
            })
        };
        let layer = |index| {
            let part = |name| affine(&format!("encoder.layer.{index}.{name}"));
            Ok(Layer {
                query: part("attention.self.query")?,
                key: part("attention.self.key")?,
                value: part("attention.self.value")?,
                attention_out: part("attention.output.dense")?,
                attention_norm: part("attention.output.LayerNorm")?,
                widen: part("intermediate.dense")?,
                narrow: part("output.dense")?,
                norm: part("output.LayerNorm")?,
            })
        };
        let segment = tensor("embeddings.token_type_embeddings.weight")?.get(0)?;
        Ok(Self {
            words: tensor("embeddings.word_embeddings.weight")?,
            positions: tensor("embeddings.position_embeddings.weight")?.broadcast_add(&segment)?,
            norm: affine("embeddings.LayerNorm")?,
            layers: (0..config.num_hidden_layers)
                .map(layer)
                .collect::<Result<_>>()?,
            heads: config.num_attention_heads.get(),
            epsilon: config.layer_norm_eps,
        })
    }

    /// The vector of these tokens, of length 1.
    pub(super) fn embed(&self, ids: &[u32], pooling: Pooling) -> Result<Vec<f32>> {
        let words = self
            .words
            .index_select(&Tensor::new(ids, &Device::Cpu)?, 0)?;
        let mut states = self.norm.normalize(
            &(words + self.positions.narrow(0, 0, ids.len())?)?,
            self.epsilon,
        )?;
        for layer in &self.layers {
            let attended = layer.attention_out.dense(&self.attend(layer, &states)?)?;
            states = layer
                .attention_norm
                .normalize(&(attended + states)?, self.epsilon)?;
            let fed = layer
                .narrow
                .dense(&layer.widen.dense(&states)?.gelu_erf()?)?;
            states = layer.norm.normalize(&(fed + states)?, self.epsilon)?;
        }
        let pooled = match pooling {
            Pooling::Mean => states.mean(0)?,
            Pooling::First => states.get(0)?,
        };
        pooled
            .broadcast_div(&pooled.sqr()?.sum_all()?.sqrt()?)?
            .to_vec1()
    }

    fn attend(&self, layer: &Layer, states: &Tensor) -> Result<Tensor> {
        let (tokens, width) = states.dims2()?;
        let head_width = width / self.heads;
        let by_head = |projection: &Affine| {
            projection
                .dense(states)?
                .reshape((tokens, self.heads, head_width))?
                .transpose(0, 1)?
                .contiguous()
        };
        let queries = (by_head(&layer.query)? / (head_width as f64).sqrt())?;
        let scores = queries.matmul(&by_head(&layer.key)?.t()?)?;
        // The softmax's division comes after the product, where there are fewer numbers to divide.
        let weights = scores.broadcast_sub(&scores.max_keepdim(2)?)?.exp()?;
        let mixed = weights
            .matmul(&by_head(&layer.value)?)?
            .broadcast_div(&weights.sum_keepdim(2)?)?;
        mixed.transpose(0, 1)?.reshape((tokens, width))
    }
}

impl Affine {
    fn dense(&self, input: &Tensor) -> Result<Tensor> {
        input.matmul(&self.weight.t()?)?.broadcast_add(&self.bias)
    }

    fn normalize(&self, input: &Tensor, epsilon: f64) -> Result<Tensor> {
        let centred = input.broadcast_sub(&input.mean_keepdim(1)?)?;
        let deviation = (centred.sqr()?.mean_keepdim(1)? + epsilon)?.sqrt()?;
        centred
            .broadcast_div(&deviation)?
            .broadcast_mul(&self.weight)?
            .broadcast_add(&self.bias)
    }
}
