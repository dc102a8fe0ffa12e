//! What is wrong with one field of an object.

/// How many characters of a user's text an error repeats.
const EXCERPT_CHARS: usize = 64;

/// A fault in one field, told so that its author can mend it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct FieldError {
    /// The path as Kubernetes writes it, such as `spec.containers[0].resources.limits[cpu]`.
    pub field: String,
    /// What is wrong, and what to do about it.
    pub problem: String,
}

impl FieldError {
    pub fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { field: field.into(), problem: problem.into() }
    }

    /// The same fault, seen from the object that holds the faulty one at `parent`.
    pub fn under(self, parent: &str) -> Self {
        let dot = if self.field.is_empty() || parent.is_empty() { "" } else { "." };
        let field = format!("{parent}{dot}{}", self.field);
        Self { field, ..self }
    }
}

/// Quotes a user's text for a message: escaped, and cut short if it is long.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(EXCERPT_CHARS) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_names_its_whole_path() {
        let error = FieldError::new("spec.nodeName", "remove it").under("spec.template");
        assert_eq!(error.to_string(), "spec.template.spec.nodeName: remove it");
    }

    #[test]
    fn an_excerpt_is_short_and_on_one_line() {
        assert_eq!(excerpt("a\nb"), r#""a\nb""#);
        assert_eq!(excerpt(&"é".repeat(1000)), format!("\"{}\"...", "é".repeat(64)));
    }
}
