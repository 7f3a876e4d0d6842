//! The layers of a network, and a block of rows passing forwards and backwards through them.

use std::ops::Range;

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::product::{Aligned, PADDING, Product, Strided};
use crate::family::Link;
use crate::runtime::Generator;
use crate::runtime::simd::vectorised;

/// The most rows of one pass, whose values should stay in cache.
pub const BLOCK_ROWS: usize = 240;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    Relu,
    Tanh,
    #[serde(alias = "logistic")]
    Sigmoid,
}

impl Activation {
    fn apply(self, sums: &mut [f64]) {
        vectorised!(|| match self {
            Self::Relu => sums.iter_mut().for_each(|x| *x = if *x < 0.0 { 0.0 } else { *x }),
            Self::Tanh => sums.iter_mut().for_each(|x| *x = 2.0 * Link::Logit.mean(2.0 * *x) - 1.0),
            Self::Sigmoid => sums.iter_mut().for_each(|x| *x = Link::Logit.mean(*x)),
        });
    }

    /// Multiplies each delta by the slope at the unit's value.
    fn chain(self, values: &[f64], deltas: &mut [f64]) {
        let pairs = deltas.iter_mut().zip(values);
        vectorised!(|| match self {
            Self::Relu => pairs.for_each(|(delta, &y)| *delta = if y > 0.0 { *delta } else { 0.0 }),
            Self::Tanh => pairs.for_each(|(delta, &y)| *delta *= 1.0 - y * y),
            Self::Sigmoid => pairs.for_each(|(delta, &y)| *delta *= y * (1.0 - y)),
        });
    }
}

/// Where a layer lies among the parameters: a row of weights for each input, then one of biases.
#[derive(Debug, Clone, Copy)]
pub struct Layer {
    pub n_inputs: usize,
    pub n_units: usize,
    /// The length of a row: `n_units` and zeros for padding.
    pub width: usize,
    start: usize,
}

impl Layer {
    pub fn weights(&self) -> Range<usize> {
        self.start..self.start + self.n_inputs * self.width
    }

    pub fn biases(&self) -> Range<usize> {
        self.weights().end..self.weights().end + self.width
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Architecture {
    /// The inputs, the units of each hidden layer, and the scores.
    #[serde(rename = "sizes")]
    pub sizes: Vec<usize>,
    #[serde(rename = "activation")]
    pub activation: Activation,
}

impl Architecture {
    pub fn n_inputs(&self) -> usize {
        self.sizes[0]
    }

    pub fn layers(&self) -> impl Iterator<Item = Layer> {
        self.sizes.windows(2).scan(0, |start, sizes| {
            let width = sizes[1].next_multiple_of(PADDING);
            let layer = Layer { n_inputs: sizes[0], n_units: sizes[1], width, start: *start };
            *start = layer.biases().end;
            Some(layer)
        })
    }

    pub fn first_layer(&self) -> Layer {
        self.layers().next().expect("a network has a layer")
    }

    pub fn output_layer(&self) -> Layer {
        self.layers().last().expect("a network has an output layer")
    }

    /// Padding included. A float, so that absurd sizes cannot overflow before they are refused.
    pub fn n_parameters(&self) -> f64 {
        let padded = |size: usize| (size as f64 / PADDING as f64).ceil() * PADDING as f64;
        self.sizes.windows(2).map(|sizes| (sizes[0] as f64 + 1.0) * padded(sizes[1])).sum()
    }

    /// The most bytes of one [`Pass`], with its inputs.
    pub fn pass_bytes(&self) -> f64 {
        self.sizes.iter().map(|&size| 16.0 * BLOCK_ROWS as f64 * (size as f64 + PADDING as f64)).sum()
    }

    /// Glorot's uniform start, which keeps the spread of values alike from layer to layer.
    pub fn random_parameters(&self, random: &mut Generator) -> Vec<f64> {
        let mut parameters = vec![0.0; self.n_parameters() as usize];
        for layer in self.layers() {
            let bound = (6.0 / (layer.n_inputs + layer.n_units) as f64).sqrt();
            for row in parameters[layer.start..layer.biases().end].chunks_mut(layer.width) {
                row[..layer.n_units].fill_with(|| random.random_range(-bound..bound));
            }
        }
        parameters
    }
}

/// Room for the values of every unit on a block of rows.
pub struct Pass {
    layers: Vec<Layer>,
    activation: Activation,
    n_rows: usize,
    values: Vec<Aligned>,
    /// The loss's gradient in each unit's sum.
    deltas: Vec<Aligned>,
    /// A layer's weights with a row for each unit, and then a row of zeros.
    transposed: Aligned,
}

impl Pass {
    pub fn new(architecture: &Architecture) -> Self {
        let layers: Vec<Layer> = architecture.layers().collect();
        let [values, deltas] = [(); 2].map(|()| layers.iter().map(|_| Aligned::default()).collect());
        Self {
            layers,
            activation: architecture.activation,
            n_rows: 0,
            values,
            deltas,
            transposed: Aligned::default(),
        }
    }

    /// Starts a block. The caller fills the first layer's sums and calls [`Self::finish`].
    pub fn first_sums(&mut self, n_rows: usize) -> &mut [f64] {
        self.n_rows = n_rows;
        for (values, layer) in self.values.iter_mut().zip(&self.layers) {
            values.resize(n_rows * layer.width);
        }
        &mut self.values[0]
    }

    pub fn forward(&mut self, parameters: &[f64], inputs: Strided, n_rows: usize) {
        sum_inputs(self.layers[0], parameters, inputs, self.first_sums(n_rows));
        self.finish(parameters);
    }

    pub fn finish(&mut self, parameters: &[f64]) {
        for l in 1..self.layers.len() {
            let (below, above) = self.values.split_at_mut(l);
            self.activation.apply(&mut below[l - 1]);
            let inputs = Strided::rows(&below[l - 1], self.layers[l - 1].width);
            sum_inputs(self.layers[l], parameters, inputs, &mut above[0]);
        }
    }

    /// Each row's scores. Before [`Self::backward`], the caller replaces them by their gradients.
    pub fn scores(&mut self) -> impl Iterator<Item = &mut [f64]> {
        let last = self.layers.len() - 1;
        let Layer { width, n_units, .. } = self.layers[last];
        self.values[last].chunks_exact_mut(width).map(move |row| &mut row[..n_units])
    }

    /// Backpropagation: adds this block's share to `gradient`.
    pub fn backward(&mut self, parameters: &[f64], inputs: Strided, gradient: &mut [f64]) {
        const ONES: Strided = Strided { cells: &[1.0], down: 0, across: 0 };
        let last = self.layers.len() - 1;
        std::mem::swap(&mut self.values[last], &mut self.deltas[last]);
        for (l, layer) in self.layers.iter().enumerate().rev() {
            let (below, above) = self.deltas.split_at_mut(l);
            let (deltas, width) = (&above[0][..], layer.width);
            let mut add = |left: Strided, place: Range<usize>| {
                Product { left, right: deltas, width, start: None, out: &mut gradient[place] }.run();
            };
            add(ONES, layer.biases());
            if l == 0 {
                return add(inputs.transposed(), layer.weights());
            }
            let (values, width) = (&self.values[l - 1], self.layers[l - 1].width);
            add(Strided::rows(values, width).transposed(), layer.weights());

            self.transposed.resize((layer.n_units + 1) * width);
            self.transposed.fill(0.0);
            for (input, row) in parameters[layer.weights()].chunks_exact(layer.width).enumerate() {
                for (unit, &weight) in self.transposed.chunks_exact_mut(width).zip(&row[..layer.n_units]) {
                    unit[input] = weight;
                }
            }
            let (right, zeros) = self.transposed.split_at(layer.n_units * width);
            let out = &mut below[l - 1];
            out.resize(self.n_rows * width);
            Product { left: Strided::rows(deltas, layer.width), right, width, start: Some(zeros), out }.run();
            self.activation.chain(values, out);
        }
    }
}

fn sum_inputs(layer: Layer, parameters: &[f64], left: Strided, out: &mut [f64]) {
    let (right, start) = (&parameters[layer.weights()], Some(&parameters[layer.biases()]));
    Product { left, right, width: layer.width, start, out }.run();
}
