//! Makes and reads the parts of a graph.

use framefeed_core::Bytes;

use super::proto::*;

impl Model {
    /// The version of the standard operations.
    pub fn operator_set(&self) -> Option<i64> {
        self.operator_sets.iter().find(|set| is_standard(&set.domain)).map(|set| set.version)
    }

    /// CNTK's export lists the final states of each `Scan` among the outputs, though the model has none such.
    pub fn hide_final_states(&mut self) {
        let Graph { nodes, outputs, .. } = &mut self.graph;
        let states: Vec<&String> =
            nodes.iter().flat_map(|node| node.outputs.iter().take(node.scan_states().unwrap_or(0))).collect();
        if self.producer_name == "CNTK" && outputs.iter().any(|output| !states.contains(&&output.name)) {
            outputs.retain(|output| !states.contains(&&output.name));
        }
    }
}

fn is_standard(domain: &str) -> bool {
    domain.is_empty() || domain == "ai.onnx"
}

impl Node {
    pub fn new(
        operation: &str,
        inputs: Vec<String>,
        outputs: Vec<String>,
        attributes: Vec<Attribute>,
    ) -> Self {
        Self { operation: operation.to_owned(), inputs, outputs, attributes, ..Self::default() }
    }

    /// Whether it is one of the standard operations in a list with spaces between them.
    pub fn is_one_of(&self, operations: &str) -> bool {
        is_standard(&self.domain) && operations.split(' ').any(|operation| operation == self.operation)
    }

    pub fn is_recurrent(&self) -> bool {
        self.is_one_of("LSTM GRU RNN Scan")
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn int(&self, name: &str) -> Option<i64> {
        self.attribute(name).map(Attribute::int)
    }

    /// The operand in a slot, unless it is left out.
    pub fn operand(&self, slot: usize) -> Option<&str> {
        self.inputs.get(slot).map(String::as_str).filter(|name| !name.is_empty())
    }

    /// The number of states, if it is a `Scan`.
    pub fn scan_states(&self) -> Option<usize> {
        let sequences = self.int("num_scan_inputs").filter(|_| self.is_one_of("Scan"))?;
        self.inputs.len().checked_sub(usize::try_from(sequences).ok()?)
    }
}

impl Attribute {
    fn named(name: &str, kind: i32) -> Self {
        Self { name: name.to_owned(), kind, ..Self::default() }
    }

    pub fn of_int(name: &str, value: i64) -> Self {
        Self { int: Some(value), ..Self::named(name, 2) }
    }

    pub fn of_text(name: &str, value: &str) -> Self {
        Self { text: Some(value.into()), ..Self::named(name, 3) }
    }

    pub fn of_graph(name: &str, value: Graph) -> Self {
        Self { graph: Some(value), ..Self::named(name, 5) }
    }

    pub fn of_sizes(name: &str, values: impl IntoIterator<Item = usize>) -> Self {
        Self { ints: signed(values), ..Self::named(name, 7) }
    }

    pub fn of_texts(name: &str, values: &[&str]) -> Self {
        Self { texts: values.iter().map(|&value| value.into()).collect(), ..Self::named(name, 8) }
    }
}

fn signed(sizes: impl IntoIterator<Item = usize>) -> Vec<i64> {
    sizes.into_iter().map(|size| size as i64).collect()
}

impl Tensor {
    /// `values` are floats in little-endian bytes.
    pub fn of_floats(name: String, dims: &[usize], values: Bytes) -> Self {
        Self {
            name,
            dims: signed(dims.iter().copied()),
            element: FLOAT,
            raw: Some(values),
            ..Self::default()
        }
    }

    pub fn of_ints(name: String, values: &[i64]) -> Self {
        Self {
            name,
            dims: vec![values.len() as i64],
            element: INT64,
            int64s: values.into(),
            ..Self::default()
        }
    }
}

impl Value {
    /// A value whose type is left for the runtime to infer.
    pub fn untyped(name: impl Into<String>) -> Self {
        Self { name: name.into(), declared: None }
    }

    pub fn tensor(name: impl Into<String>, element: i32, dims: Option<Vec<Dim>>) -> Self {
        let tensor = Some(TensorType { element, shape: dims.map(|dims| Shape { dims }) });
        Self { name: name.into(), declared: Some(Type { tensor, ..Type::default() }) }
    }

    pub fn floats(name: impl Into<String>, dims: &[usize]) -> Self {
        Self::tensor(name, FLOAT, Some(dims.iter().copied().map(Dim::fixed).collect()))
    }

    /// The type of its elements, if it is declared to be a tensor.
    pub fn element(&self) -> Option<i32> {
        Some(self.declared.as_ref()?.tensor.as_ref()?.element)
    }

    pub fn dims(&self) -> Option<&[Dim]> {
        Some(&self.declared.as_ref()?.tensor.as_ref()?.shape.as_ref()?.dims)
    }

    pub fn dims_mut(&mut self) -> &mut [Dim] {
        let shape = self.declared.as_mut().and_then(|declared| declared.tensor.as_mut()?.shape.as_mut());
        shape.map_or(&mut [], |shape| &mut shape.dims)
    }
}

impl Dim {
    pub fn fixed(length: usize) -> Self {
        Self { value: Some(length as i64), name: None }
    }

    pub fn free(name: &str) -> Self {
        Self { value: None, name: Some(name.to_owned()) }
    }

    /// `None` if it is free.
    pub fn length(&self) -> Option<usize> {
        usize::try_from(self.value?).ok()
    }

    pub fn is_called_batch(&self) -> bool {
        let name = self.name().to_lowercase();
        name.contains("batch") || name == "n" || name == "b"
    }
}
