//! Downloads from Hugging Face, into the cache that its own tools use.
//!
//! The cache is `hf-hub`'s, but the requests are not. Its light client asks for a file's commit with
//! a partial `GET`, which some mirrors do not answer, and its newer one brings an async runtime.

use std::fs::{self, File};
use std::path::{self, Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use hf_hub::{Cache, Repo};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ureq::{AgentBuilder, RedirectAuthHeaders, Response};
use url::Url;

const MOST_REDIRECTS: u32 = 5;

/// One model's main branch.
pub struct Hub {
    cache: Cache,
    repo: Repo,
    /// Its files' names are relative to this.
    address: Url,
    token: Option<String>,
    patience: Duration,
}

impl Hub {
    /// It heeds the same variables as Hugging Face's own tools.
    pub fn open(name: &str) -> Result<Self> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let home = variable("HF_HOME").map(PathBuf::from);
        let home = home.or_else(|| Some(env::home_dir()?.join(".cache/huggingface")));
        let home = Cache::new(home.context("there is no home folder; set HF_HOME")?.join("hub"));
        let folder = variable("HF_HUB_CACHE").map_or_else(|| home.path().clone(), PathBuf::from);
        let endpoint = variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
        let address = format!("{}/{name}/resolve/main/", endpoint.trim_end_matches('/'));
        let seconds = variable("HF_HUB_DOWNLOAD_TIMEOUT").map_or(Ok(60), |it| it.parse::<u32>());
        let seconds = seconds.context("HF_HUB_DOWNLOAD_TIMEOUT is not a number of seconds")?;
        Ok(Self {
            cache: Cache::new(path::absolute(folder)?),
            repo: Repo::model(name.into()),
            address: address.parse().context("HF_ENDPOINT is not a URL")?,
            token: variable("HF_TOKEN").or(home.token()),
            patience: Duration::from_secs(seconds.into()),
        })
    }

    pub fn cached(&self, file: &str) -> Option<PathBuf> {
        self.cache.repo(self.repo.clone()).get(file)
    }

    /// `None` if the model has no such file.
    pub fn fetch(&self, file: &str) -> Result<Option<PathBuf>> {
        if let Some(path) = self.cached(file) {
            return Ok(Some(path));
        }
        let url = self.address.join(file)?;
        let Some(commit) = self.commit_of(url.clone())? else { return Ok(None) };
        let Some(response) = self.ask("GET", &url, MOST_REDIRECTS)? else { return Ok(None) };
        let folder =
            self.cache.path().join(self.repo.folder_name()).join("snapshots").join(&commit);
        save(response, &folder, file)?;
        self.cache.repo(self.repo.clone()).create_ref(&commit)?;
        Ok(Some(folder.join(file)))
    }

    /// Only the hub knows it, and not the store to which it redirects for a large file.
    fn commit_of(&self, mut url: Url) -> Result<Option<String>> {
        for _ in 0..MOST_REDIRECTS {
            let Some(response) = self.ask("HEAD", &url, 0)? else { return Ok(None) };
            if let Some(commit) = response.header("X-Repo-Commit") {
                let is_hash = !commit.is_empty() && commit.chars().all(|c| c.is_ascii_hexdigit());
                ensure!(is_hash, "the server gives `{commit}` as the commit");
                return Ok(Some(commit.into()));
            }
            // A model that has been renamed is elsewhere on the same server.
            let moved = response.header("Location").and_then(|place| url.join(place).ok());
            let Some(moved) = moved.filter(|it| it.origin() == url.origin()) else { break };
            url = moved;
        }
        bail!("the server names no commit, so it does not seem to be a hub")
    }

    /// `None` if there is nothing at that address.
    fn ask(&self, method: &str, url: &Url, redirects: u32) -> Result<Option<Response>> {
        let agent = AgentBuilder::new().try_proxy_from_env(true).timeout_read(self.patience);
        let agent = agent.redirects(redirects).redirect_auth_headers(RedirectAuthHeaders::SameHost);
        let mut request = agent.build().request_url(method, url);
        if let Some(token) = &self.token {
            request = request.set("Authorization", &format!("Bearer {token}"));
        }
        match request.call() {
            Ok(response) => Ok(Some(response)),
            Err(ureq::Error::Status(404, _)) => Ok(None),
            Err(ureq::Error::Status(401 | 403, _)) => {
                bail!("there is no such model, or it needs a token in HF_TOKEN")
            }
            // Its message would quote the token.
            Err(error) if error.kind() == ureq::ErrorKind::BadHeader && self.token.is_some() => {
                bail!("the token or the server's answer is not a valid header")
            }
            // Its message quotes its causes already.
            Err(error) => Err(anyhow!("{error}")),
        }
    }
}

/// The file only gets its name once it is whole.
fn save(response: Response, folder: &Path, name: &str) -> Result<()> {
    let partial = folder.join(format!("{name}.incomplete"));
    let file = fs::create_dir_all(folder)
        .and_then(|()| File::options().create(true).write(true).truncate(false).open(&partial))
        .with_context(|| format!("cannot write to {}", folder.display()))?;
    // Another process may be downloading it too.
    file.lock()?;
    if folder.join(name).exists() {
        _ = fs::remove_file(partial);
        return Ok(());
    }
    file.set_len(0)?;
    let len = response.header("Content-Length").and_then(|len| len.parse().ok());
    let style = ProgressStyle::with_template("{msg} [{wide_bar}] {bytes} of {total_bytes}")?;
    let bar = len.map_or_else(ProgressBar::no_length, ProgressBar::new).with_style(style);
    let bar = bar.with_message(name.to_owned()).with_finish(ProgressFinish::AndClear);
    io::copy(&mut bar.wrap_read(response.into_reader()), &mut &file)?;
    Ok(fs::rename(partial, folder.join(name))?)
}
