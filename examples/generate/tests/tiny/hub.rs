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

/// Like the hub, it redirects to a store that knows no commits. Once the folder is gone, it hangs up.
fn answer(mut client: TcpStream, folder: &Path) -> io::Result<()> {
    let lines = BufReader::new(&client).lines().map_while(Result::ok);
    let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    folder.metadata()?;
    let path = request[0].split(' ').nth(1).unwrap();
    let (place, file) = path.rsplit_once('/').unwrap();
    let (head, body) = match (place, fs::read(folder.join(file))) {
        ("/old/name/resolve/main", _) => {
            (format!("307 -\r\nLocation: /tiny/llama/resolve/main/{file}"), vec![])
        }
        ("/tiny/llama/resolve/main", Ok(_)) => {
            (format!("302 -\r\nX-Repo-Commit: 1\r\nLocation: /store/{file}"), vec![])
        }
        ("/tiny/llama/resolve/main", Err(_)) => ("404 -".into(), vec![]),
        ("/store", Ok(body)) => ("200 -".into(), body),
        _ => ("401 -".into(), vec![]),
    };
    let len = body.len();
    write!(client, "HTTP/1.1 {head}\r\nContent-Length: {len}\r\nConnection: close\r\n\r\n")?;
    let is_cut = folder.join(format!("cut {file}")).exists();
    client.write_all(&body[..if is_cut { len / 2 } else { len }])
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
    let cut = folder.path().join("cut shard-1.safetensors");
    fs::write(&cut, "").unwrap();
    assert_refused(&mut command("tiny/llama"), "cannot download shard-1.safetensors of tiny/llama");

    fs::remove_file(cut).unwrap();
    assert_eq!(succeed(&mut command("tiny/llama"))[0], expected);
    assert_eq!(succeed(&mut command("old/name"))[0], expected);
    assert_refused(&mut command("tiny/other"), "there is no such model, or it needs a token");

    drop(folder);
    assert_eq!(succeed(&mut command("tiny/llama"))[0], expected);
    assert_refused(&mut command("tiny/other"), "cannot download config.json of tiny/other");
}
