//! From text to tokens, and back as they come.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow, ensure};

use crate::config::Config;
use crate::source::Source;

/// A model's tokenizer.json.
pub struct Tokenizer(tokenizers::Tokenizer);

impl Tokenizer {
    /// Reads it, and switches off what would cut or pad a prompt.
    pub fn load(source: &Source) -> Result<Self> {
        let path = source.file("tokenizer.json")?;
        let mut tokenizer = without_panic(|| tokenizers::Tokenizer::from_file(&path))
            .with_context(|| format!("{} is damaged", path.display()))?;
        tokenizer.with_padding(None).with_truncation(None).map_err(anyhow::Error::from_boxed)?;
        Ok(Self(tokenizer))
    }

    /// At least one token, and few enough that the model's context has room for another.
    pub fn encode_prompt(&self, prompt: &str, config: &Config) -> Result<Vec<u32>> {
        let encoded = without_panic(|| self.0.encode(prompt, true));
        let mut tokens = encoded.context("cannot tokenize the prompt")?.get_ids().to_vec();
        if tokens.is_empty() {
            ensure!(prompt.is_empty(), "tokenizer.json has no token for any part of the prompt");
            let missing = "the prompt is empty, and the model has no token to begin a text with";
            tokens.push(config.begin.context(missing)?);
        }
        let (len, context, vocabulary) = (tokens.len(), config.context, config.shape().vocabulary);
        ensure!(
            len < context,
            "the prompt has {len} tokens, which leaves no room in the model's context of {context}"
        );
        for &token in &tokens {
            ensure!(
                (token as usize) < vocabulary,
                "the prompt has token {token}, but the model's vocabulary has only {vocabulary}"
            );
        }
        Ok(tokens)
    }

    /// For the tokens that follow these.
    pub fn stream_after(&self, prompt: &[u32]) -> TextStream<'_> {
        TextStream { tokenizer: &self.0, tokens: prompt.to_vec(), shown: prompt.len() }
    }
}

/// `tokenizers` panics on some damaged files, while it reads them or later. This makes an error of
/// that, and prints nothing.
fn without_panic<T>(call: impl FnOnce() -> tokenizers::Result<T>) -> Result<T> {
    static HOOK: Mutex<()> = Mutex::new(());
    let (_turn, hook) = (HOOK.lock(), panic::take_hook());
    panic::set_hook(Box::new(|_| {}));
    let outcome = panic::catch_unwind(AssertUnwindSafe(call));
    panic::set_hook(hook);
    let outcome = outcome.map_err(|_| anyhow!("tokenizer.json is incomplete or inconsistent"))?;
    outcome.map_err(anyhow::Error::from_boxed)
}

/// Gives out whole characters, though a token may hold only some bytes of one.
///
/// The stream of `tokenizers` cannot give out what is left at the end, and fails on invalid bytes.
pub struct TextStream<'a> {
    tokenizer: &'a tokenizers::Tokenizer,
    /// Those that gave the last text, and then those that are held back. The former decide, for
    /// example, whether a space follows.
    tokens: Vec<u32>,
    shown: usize,
}

impl TextStream<'_> {
    /// The text that this token completes.
    pub fn push(&mut self, token: u32) -> Result<String> {
        // Decoding would leave it out without a word.
        ensure!(
            self.tokenizer.id_to_token(token).is_some(),
            "the model chose token {token}, which tokenizer.json lacks"
        );
        self.tokens.push(token);
        let text = self.held_back()?;
        if text.is_empty() || text.ends_with(char::REPLACEMENT_CHARACTER) {
            return Ok(String::new());
        }
        self.tokens.drain(..self.shown);
        self.shown = self.tokens.len();
        Ok(text)
    }

    /// The text that has not been given out, with U+FFFD for a character that is incomplete.
    pub fn held_back(&self) -> Result<String> {
        let decode = |tokens| {
            without_panic(|| self.tokenizer.decode(tokens, false)).context("cannot decode the text")
        };
        let (before, all) = (decode(&self.tokens[..self.shown])?, decode(&self.tokens)?);
        match all.strip_prefix(&before) {
            Some(rest) => Ok(rest.into()),
            // Some decoders let one invalid byte spoil the valid ones before it.
            None => decode(&self.tokens[self.shown..]),
        }
    }
}
