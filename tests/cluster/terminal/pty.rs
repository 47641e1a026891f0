//! A real pseudo-terminal, and what a person would see on it.

use std::{
    fs::File,
    io::{Read, Write},
    process::{Child, Command},
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};

use rustix::{
    fs::{Mode, OFlags},
    pty::{self, OpenptFlags},
};

use crate::support::*;

const COLUMNS: usize = 100;

pub struct Terminal {
    child: Child,
    keyboard: File,
    output: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Terminal {
    pub fn start(command: Cmd) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
        #[cfg(target_os = "linux")]
        let flags = flags | OpenptFlags::CLOEXEC;
        let ours = pty::openpt(flags).unwrap();
        pty::unlockpt(&ours).unwrap();
        let name = pty::ptsname(&ours, Vec::new()).unwrap();
        let theirs =
            rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        let end = || theirs.try_clone().unwrap();
        let size = ["rows", "40", "cols", &COLUMNS.to_string()];
        assert!(Command::new("stty").args(size).stdin(end()).status().unwrap().success());
        let child = command.into_command().stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();

        let (keyboard, output) = (File::from(ours), Arc::<Mutex<Vec<u8>>>::default());
        let (mut screen, shown) = (keyboard.try_clone().unwrap(), output.clone());
        let reader = thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut chunk) {
                shown.lock().unwrap().extend(&chunk[..length]);
            }
        });
        Self { child, keyboard, output, reader }
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        let shown = || screen(&String::from_utf8_lossy(&self.output.lock().unwrap()));
        eventually(text, || shown().contains(text) || self.child.try_wait().unwrap().is_some());
        assert!(shown().contains(text), "expected {text:?} on:\n{}", shown());
    }

    pub fn type_line(&mut self, text: &str) {
        writeln!(self.keyboard, "{text}").unwrap();
    }

    /// The exit code, and all that was written, escape codes included.
    pub fn finish(mut self) -> (Option<i32>, String) {
        let status = eventually_some("the command to end", || self.child.try_wait().unwrap());
        self.reader.join().unwrap();
        (status.code(), String::from_utf8_lossy(&self.output.lock().unwrap()).into())
    }
}

/// Plays `output` on a screen. It panics on an escape code that progress has no need of.
pub fn screen(output: &str) -> String {
    let mut rows: Vec<Vec<char>> = vec![Vec::new()];
    let (mut row, mut column) = (0, 0);
    let mut chars = output.chars();
    while let Some(next) = chars.next() {
        match next {
            '\r' => column = 0,
            '\n' => row += 1,
            '\x1b' => {
                let length = chars.as_str().find(char::is_alphabetic).map_or(0, |end| end + 1);
                let code: String = chars.by_ref().take(length).collect();
                let count = || code.trim_matches(|c: char| !c.is_ascii_digit()).parse::<usize>().unwrap();
                match code.chars().last() {
                    Some('A') => row -= count(),
                    Some('B') => row += count(),
                    Some('K') => rows[row].clear(),
                    Some('m') | None => {}
                    Some(_) => panic!("unexpected escape code {code:?}"),
                }
            }
            letter => {
                if column == COLUMNS {
                    (row, column) = (row + 1, 0);
                    rows.resize(rows.len().max(row + 1), Vec::new());
                }
                let line = &mut rows[row];
                line.resize(line.len().max(column + 1), ' ');
                line[column] = letter;
                column += 1;
            }
        }
        rows.resize(rows.len().max(row + 1), Vec::new());
    }
    rows.iter().map(|row| row.iter().collect::<String>().trim_end().to_owned() + "\n").collect()
}
