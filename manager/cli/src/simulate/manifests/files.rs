//! The objects in folders of YAML.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use crate::simulate::text;

/// The folder's manifests in order of name, or the file itself. Hidden files and folders are left out.
pub(super) fn under(root: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let is_shown = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shown) {
        let entry = entry.map_err(|error| anyhow!("cannot read the manifests {}: {error}", root.display()))?;
        let extension = entry.path().extension().unwrap_or_default();
        let is_manifest = ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known));
        if !entry.file_type().is_dir() && (is_manifest || entry.depth() == 0) {
            files.push(entry.into_path());
        }
    }
    if files.is_empty() {
        bail!("{} has no .yaml, .yml or .json file", root.display());
    }
    Ok(files)
}

/// With Lists opened, and Kueue's Configuration taken out of its ConfigMap.
pub(crate) fn objects(file: &Path) -> anyhow::Result<Vec<Value>> {
    let mut objects = Vec::new();
    for document in documents(&text::read(file)?).with_context(|| file.display().to_string())? {
        unpack(document, &mut objects).with_context(|| file.display().to_string())?;
    }
    Ok(objects)
}

fn documents(text: &str) -> anyhow::Result<Vec<Value>> {
    // A snippet would copy the neighbouring lines, and those may be a Secret's.
    let options = serde_saphyr::options! { with_snippet: false };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| {
        let mend = if text.contains("{{") { "; render templates first" } else { "" };
        anyhow!("it is not valid YAML: {}{mend}", error.render_with_formatter(&serde_saphyr::UserMessageFormatter))
    })
}

fn unpack(mut document: Value, objects: &mut Vec<Value>) -> anyhow::Result<()> {
    let kind = document["kind"].as_str().unwrap_or_default();
    let is_configuration = |text: &&str| text.contains(super::CONFIGURATION_GROUP);
    let held = document["data"].as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
    if let Some(text) = held.filter(|_| kind == "ConfigMap").find(is_configuration) {
        let name = document["metadata"]["name"].as_str().unwrap_or_default();
        objects.extend(documents(text).with_context(|| format!("ConfigMap {name}"))?);
        return Ok(());
    }
    if kind.ends_with("List") && document["items"].is_array() {
        document = document["items"].take();
    }
    match document {
        Value::Null => {}
        Value::Array(items) => items.into_iter().try_for_each(|item| unpack(item, objects))?,
        object => objects.push(object),
    }
    Ok(())
}
