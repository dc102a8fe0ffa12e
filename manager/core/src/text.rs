//! Pieces of the messages that people read.

use crate::Name;

/// An amount as a manifest would give it.
pub fn amount(resource: &str, amount: i128) -> String {
    if resource == "cpu" {
        return if amount % 1000 == 0 { (amount / 1000).to_string() } else { format!("{amount}m") };
    }
    let in_bytes = matches!(resource, "memory" | "ephemeral-storage") || resource.starts_with("hugepages-");
    [(40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")]
        .into_iter()
        .find(|(bits, _)| in_bytes && amount != 0 && amount % (1 << bits) == 0)
        .map_or_else(|| amount.to_string(), |(bits, suffix)| format!("{}{suffix}", amount >> bits))
}

/// One line of at most about `bytes` bytes, so that no message makes the API server refuse a status.
pub(crate) fn clipped(text: &str, bytes: usize) -> Name {
    let end = text.floor_char_boundary(bytes);
    let mut line = text[..end].replace(char::is_control, " ");
    if end < text.len() {
        line.push('…');
    }
    line.into()
}

/// The first few names, and how many more there are.
pub fn some_of<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 10;
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(SHOWN).map(|name| name.as_ref().to_owned()).collect();
    match names.count() {
        _ if shown.is_empty() => "none".to_owned(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// [`some_of`] the valid names, those most like a wrong one first.
pub fn nearest<T: AsRef<str>>(wrong: &str, valid: impl IntoIterator<Item = T>) -> String {
    let wrong = &wrong[..wrong.floor_char_boundary(253)];
    let mut names: Vec<T> = valid.into_iter().collect();
    names.sort_by_cached_key(|name| strsim::damerau_levenshtein(wrong, name.as_ref()));
    some_of(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_read_as_in_a_manifest() {
        assert_eq!(amount("cpu", 1500), "1500m");
        assert_eq!(amount("cpu", 9000), "9");
        assert_eq!(amount("memory", 36 << 30), "36Gi");
        assert_eq!(amount("nvidia.com/gpu", 4096), "4096");
    }

    #[test]
    fn clipping_keeps_whole_characters_and_one_line() {
        assert_eq!(&*clipped("a\nbé", 4), "a b…");
    }
}
