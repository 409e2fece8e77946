//! Which streams are handed out.

use crate::{Error, ErrorKind, Result, Stats};

#[derive(Debug)]
pub struct StreamPool {
    pub limit: usize,
    /// By number, the name of each stream that is handed out.
    names: Vec<Option<String>>,
    reused: u64,
    pub callbacks: u64,
    pub captures: u64,
    pub replays: u64,
}

impl Default for StreamPool {
    fn default() -> Self {
        Self { limit: 32, names: Vec::new(), reused: 0, callbacks: 0, captures: 0, replays: 0 }
    }
}

impl StreamPool {
    /// Returns the stream's number and name.
    pub fn take(&mut self, name: Option<String>) -> Result<(usize, String)> {
        let active = self.names.iter().flatten();
        if active.clone().count() >= self.limit {
            let names: Vec<_> = active.map(String::as_str).collect();
            let message = format!(
                "all {} streams are in use ({}); drop one, or call `set_stream_limit`",
                self.limit,
                names.join(", ")
            );
            return Err(Error::new(ErrorKind::StreamLimit, message));
        }
        let free = self.names.iter().position(Option::is_none);
        self.reused += u64::from(free.is_some());
        let number = free.unwrap_or_else(|| {
            self.names.push(None);
            self.names.len() - 1
        });
        let name = name.unwrap_or_else(|| format!("stream {number}"));
        self.names[number] = Some(name.clone());
        Ok((number, name))
    }

    pub fn put_back(&mut self, number: usize) {
        self.names[number] = None;
    }

    pub fn add_to(&self, stats: Stats) -> Stats {
        Stats {
            streams_created: self.names.len() as u64,
            streams_reused: self.reused,
            streams_active: self.names.iter().flatten().count() as u64,
            callbacks: self.callbacks,
            captures: self.captures,
            replays: self.replays,
            ..stats
        }
    }
}
