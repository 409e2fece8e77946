//! Runs clang, and what it builds, in a folder of their own.

use std::fs;
use std::process::{Command, Output};

use tempfile::TempDir;

pub struct Workshop(TempDir);

pub struct Printed {
    pub output: String,
    pub messages: String,
}

impl Workshop {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        Self(folder)
    }

    /// Fails with clang's messages if it refuses the program.
    pub fn clang(&self, arguments: &str) -> Result<Printed, String> {
        let mut command = Command::new("clang");
        let output = command.args(arguments.split_whitespace()).current_dir(&self.0).output();
        printed(output.unwrap_or_else(|error| {
            panic!("these tests need clang 14 or later (`apt-get install clang`): {error}")
        }))
    }

    pub fn run(&self, program: &str) -> String {
        printed(Command::new(self.0.path().join(program)).output().unwrap()).unwrap().output
    }
}

fn printed(Output { status, stdout, stderr }: Output) -> Result<Printed, String> {
    let [output, messages] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if status.success() {
        Ok(Printed { output, messages })
    } else {
        Err(format!("{status}\n{messages}"))
    }
}
