//! Completion: for `kubectl-fleetq` in a shell, and for `kubectl fleetq` through kubectl's own.

use clap::{Arg, Command};
use clap_complete::Shell;

/// The first argument with which kubectl's completion calls.
pub const HOOK: &str = "__complete";
/// Tells kubectl to offer no files.
const NO_FILES: &str = ":4";

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Target {
    /// A program to save as `kubectl_complete-fleetq` on your PATH
    Kubectl,
    Bash,
    Fish,
    Zsh,
}

impl Target {
    pub fn script(self, mut command: Command) -> String {
        let shell = match self {
            Self::Kubectl => return format!("#!/bin/sh\nexec kubectl-fleetq {HOOK} \"$@\"\n"),
            Self::Bash => Shell::Bash,
            Self::Fish => Shell::Fish,
            Self::Zsh => Shell::Zsh,
        };
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut command, "kubectl-fleetq", &mut script);
        String::from_utf8_lossy(&script).into_owned()
    }
}

/// What the last of these words may become, in the form that kubectl reads.
pub fn candidates(mut root: Command, words: &[String]) -> String {
    root.build();
    let (typed, before) = words.split_last().map_or(("", words), |(last, before)| (last, before));
    let command = before.iter().fold(&root, |command, word| command.find_subcommand(word).unwrap_or(command));
    let names = |argument: &Arg| {
        let long = argument.get_long().map(|name| format!("--{name}"));
        long.into_iter().chain(argument.get_short().map(|letter| format!("-{letter}"))).collect::<Vec<_>>()
    };
    let is_open = |argument: &&Arg| {
        argument.get_action().takes_values() && before.last().is_some_and(|it| names(argument).contains(it))
    };
    let values = |argument: &Arg| {
        argument.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect::<Vec<_>>()
    };
    let all: Vec<String> = match command.get_arguments().find(is_open) {
        Some(argument) if values(argument).is_empty() => return ":0\n".to_owned(),
        Some(argument) => values(argument),
        None if typed.starts_with('-') => command.get_arguments().flat_map(names).collect(),
        None => command
            .get_subcommands()
            .map(|it| it.get_name().to_owned())
            .chain(command.get_positionals().flat_map(values))
            .collect(),
    };
    all.into_iter()
        .filter(|word| word.starts_with(typed))
        .chain([NO_FILES.to_owned()])
        .map(|word| word + "\n")
        .collect()
}
