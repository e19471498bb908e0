//! Weights in files of their own, which may lie only in the model's folder.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use framefeed_core::{Error, Result, quoted};

use crate::onnx::proto::{Attribute, Graph, Model, Node, SparseTensor, Tensor};

/// The folder that the model's files of weights are in, if it has any, and those files. The model then names
/// each by its path below that folder, with no links, since ONNX Runtime follows none out of it.
pub fn find_weights(model: &mut Model, path: Option<&Path>) -> Result<(Option<PathBuf>, Vec<PathBuf>)> {
    let mut locations = Locations::default();
    locations.graph(&mut model.graph);
    for function in &mut model.functions {
        locations.nodes(&mut function.nodes);
        function.attributes.iter_mut().for_each(|attribute| locations.attribute(attribute));
    }
    if locations.0.is_empty() {
        return Ok((None, Vec::new()));
    }
    let path = path.filter(|path| path.is_file()).ok_or_else(|| {
        Error::config(
            "the model has weights in other files, so it must be loaded by its path on this machine",
        )
    })?;
    let given_folder = std::path::absolute(path)?.with_file_name("").canonicalize()?;
    let files =
        locations.0.keys().map(|location| resolve(&given_folder, location)).collect::<Result<Vec<_>>>()?;
    // Hugging Face's cache links a model and its weights to one folder elsewhere.
    let folders = [given_folder, path.canonicalize()?.with_file_name("")];
    let holds_all = |folder: &PathBuf| files.iter().all(|file| file.starts_with(folder) && file.is_file());
    let folder = folders.into_iter().find(holds_all).ok_or_else(outside)?;
    for (mentions, file) in locations.0.into_values().zip(&files) {
        let below = file.strip_prefix(&folder).map_err(Error::external)?.to_string_lossy();
        mentions.into_iter().for_each(|mention| *mention = below.to_string());
    }
    Ok((Some(folder), files))
}

fn outside() -> Error {
    Error::malformed("its files of weights may lie only in the model's folder")
}

fn resolve(folder: &Path, location: &str) -> Result<PathBuf> {
    let leads_down =
        Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let missing = |error| Error::from(error).note("copy that file along with the model");
    let file =
        if leads_down { folder.join(location).canonicalize().map_err(missing) } else { Err(outside()) };
    file.map_err(|error| error.context(format!("the weights in {}", quoted(location.as_bytes()))))
}

/// Each file's name, and the places where the model has it.
#[derive(Default)]
struct Locations<'a>(BTreeMap<String, Vec<&'a mut String>>);

impl<'a> Locations<'a> {
    fn graph(&mut self, graph: &'a mut Graph) {
        self.tensors(&mut graph.initializers, &mut graph.sparse_initializers);
        self.nodes(&mut graph.nodes);
    }

    fn nodes(&mut self, nodes: &'a mut [Node]) {
        nodes
            .iter_mut()
            .flat_map(|node| &mut node.attributes)
            .for_each(|attribute| self.attribute(attribute));
    }

    fn attribute(&mut self, attribute: &'a mut Attribute) {
        self.tensors(attribute.tensor.as_mut_slice(), attribute.sparse_tensor.as_mut_slice());
        self.tensors(&mut attribute.tensors, &mut attribute.sparse_tensors);
        attribute.graph.iter_mut().chain(&mut attribute.graphs).for_each(|graph| self.graph(graph));
    }

    fn tensors(&mut self, dense: &'a mut [Tensor], sparse: &'a mut [SparseTensor]) {
        let tensors = dense
            .iter_mut()
            .chain(sparse.iter_mut().flat_map(|sparse| [&mut sparse.values, &mut sparse.indices]));
        for entry in tensors.flat_map(|tensor| &mut tensor.external).filter(|entry| entry.key == "location") {
            self.0.entry(entry.value.clone()).or_default().push(&mut entry.value);
        }
    }
}
