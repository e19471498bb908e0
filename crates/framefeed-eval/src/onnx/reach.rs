//! Finds what some of a graph's values are computed from.

use std::collections::{HashMap, HashSet};

use super::proto::{Graph, Node};

impl Node {
    /// Its operands, and the values of the outer graph that its bodies use.
    pub fn uses(&self) -> Vec<&str> {
        let bodies =
            self.attributes.iter().flat_map(|attribute| attribute.graph.iter().chain(&attribute.graphs));
        let operands = self.inputs.iter().map(String::as_str);
        operands.chain(bodies.flat_map(Graph::captures)).filter(|name| !name.is_empty()).collect()
    }
}

impl Graph {
    /// The values that it uses but does not define.
    fn captures(&self) -> impl Iterator<Item = &str> {
        let given = self
            .inputs
            .iter()
            .map(|input| &input.name)
            .chain(self.initializers.iter().map(|tensor| &tensor.name));
        let own: HashSet<&str> =
            given.chain(self.nodes.iter().flat_map(|node| &node.outputs)).map(String::as_str).collect();
        let used =
            self.nodes.iter().flat_map(Node::uses).chain(self.outputs.iter().map(|output| &*output.name));
        used.filter(move |name| !own.contains(name))
    }

    /// The `outputs`, and all the values that they depend on.
    pub fn sources_of<'a>(&'a self, outputs: impl IntoIterator<Item = &'a str>) -> HashSet<&'a str> {
        let results = self.nodes.iter().flat_map(|node| node.outputs.iter().map(move |name| (&**name, node)));
        let producers: HashMap<&str, &Node> = results.collect();
        let (mut reached, mut stack) = (HashSet::new(), Vec::from_iter(outputs));
        while let Some(name) = stack.pop() {
            if reached.insert(name) {
                stack.extend(producers.get(name).map(|node| node.uses()).unwrap_or_default());
            }
        }
        reached
    }

    /// Drops the nodes and weights that no output depends on.
    pub fn prune(&mut self) {
        let ends = self.outputs.iter().chain(&self.inputs).map(|value| &*value.name);
        let used: HashSet<String> = self.sources_of(ends).into_iter().map(str::to_owned).collect();
        self.nodes.retain(|node| node.outputs.iter().any(|name| used.contains(name)));
        self.initializers.retain(|tensor| used.contains(&tensor.name));
    }
}
