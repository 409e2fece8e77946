//! Downloads, from a server of the test's own.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::{fs, thread};

use safetensors::Dtype;
use serde_json::json;
use tempfile::TempDir;

use crate::random::Model;
use crate::reference::Reference;
use crate::{assert_refused, generate, succeed, tiny};

/// Serves the folder as the model `tiny/llama`, and returns its address.
fn serve(folder: &Path) -> String {
    let (listener, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), folder.to_owned());
    let address = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().for_each(|it| _ = answer(it.unwrap(), &folder)));
    address
}

/// Once the folder is gone, it hangs up.
fn answer(mut client: TcpStream, folder: &Path) -> io::Result<()> {
    let lines = BufReader::new(&client).lines().map_while(Result::ok);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    folder.metadata()?;
    let file = request[0].split(' ').nth(1).unwrap().strip_prefix("/tiny/llama/resolve/main/");
    let (status, body) = match file.map(|file| fs::read(folder.join(file))) {
        Some(Ok(body)) => (200, body),
        Some(Err(_)) => (404, Vec::new()),
        None => (401, Vec::new()),
    };
    let (etag, len) = (file.unwrap_or("none"), body.len());
    write!(
        client,
        "HTTP/1.1 {status} -\r\nETag: {etag}\r\nX-Repo-Commit: 1\r\nConnection: close\r\n"
    )?;
    write!(client, "Content-Length: {len}\r\nContent-Range: bytes */{len}\r\n\r\n")?;
    client.write_all(&body)
}

#[test]
fn a_model_is_downloaded_once_and_then_needs_no_network() {
    let model = Model { shards: 2, ..tiny(Dtype::BF16, json!({})) };
    let (folder, home) = (model.save(), TempDir::new().unwrap());
    let address = serve(folder.path());
    let command = |name| {
        let mut command = generate(name, &["--tokens", "5", "Once"]);
        command.env("HF_ENDPOINT", &address).env("HF_HOME", home.path());
        for variable in ["HF_HUB_CACHE", "HF_TOKEN", "ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY"] {
            command.env_remove(variable).env_remove(variable.to_lowercase());
        }
        command
    };
    let expected = Reference::new(&model).continuation("Once", 5) + "\n";
    assert_eq!(succeed(&mut command("tiny/llama"))[0], expected);
    assert_refused(&mut command("tiny/other"), "there is no such model, or it needs a token");

    drop(folder);
    assert_eq!(succeed(&mut command("tiny/llama"))[0], expected);
    assert_refused(&mut command("tiny/other"), "cannot download config.json of tiny/other");
}
