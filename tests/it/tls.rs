//! TLS on both listeners, and who may listen beyond loopback.

use std::net::TcpStream;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::support::*;

const BOTH: [&str; 4] =
    ["--tls-cert=server.crt", "--tls-key=server.key", "--review-tls-cert=server.crt", "--review-tls-key=server.key"];

/// Writes `AUTHORITY.crt`, and `HOLDER.crt` with its key.
pub fn issue(sandbox: &Sandbox, authority: &str, holder: &str) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, authority);
    let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &issuer).unwrap();
    sandbox.write(&format!("{authority}.crt"), issuer.pem());
    sandbox.write(&format!("{holder}.key"), key.serialize_pem());
    sandbox.write(&format!("{holder}.crt"), certificate.pem());
}

struct Served {
    process: Process,
    sandbox: Sandbox,
    address: String,
}

impl Served {
    fn start(sandbox: Sandbox, flags: &[&str]) -> Self {
        let process = Process::spawn(&mut sandbox.serve(flags));
        let log = eventually(|| {
            Some(process.stderr()).filter(|log| log.contains("reviewers connect")).ok_or(process.stderr())
        });
        let address = log.split("agents connect at ").nth(1).unwrap().split(' ').next().unwrap().to_owned();
        Self { process, sandbox, address }
    }

    /// Whether an agent and a reviewer get in.
    fn reach(&self, authority: &str, holder: Option<&str>) -> [bool; 2] {
        [&["check", "lookup", "--addr", &self.address][..], &["approvals", "list", "--state-dir", "state"]].map(
            |words| {
                let mut command = self.sandbox.command(words);
                command.env("ASKFIRST_CA_CERT", format!("{authority}.crt"));
                if let Some(name) = holder {
                    command
                        .env("ASKFIRST_CLIENT_CERT", format!("{name}.crt"))
                        .env("ASKFIRST_CLIENT_KEY", format!("{name}.key"));
                }
                Process::spawn(&mut command).finish().code == Some(0)
            },
        )
    }
}

#[test]
fn certificates_are_reloaded_and_a_broken_one_leaves_the_last() {
    let sandbox = Sandbox::with_policy(POLICY);
    issue(&sandbox, "stranger", "unused");
    issue(&sandbox, "old", "server");
    let served = Served::start(sandbox, &BOTH);
    let _silent = TcpStream::connect(served.address.trim_start_matches("https://")).unwrap();
    assert_eq!([served.reach("old", None), served.reach("stranger", None)], [[true; 2], [false; 2]]);
    served.sandbox.run(&["check", "lookup", "--addr", served.address.trim_start_matches("https://")]).assert_exit(2);

    served.sandbox.write("server.key", served.sandbox.read("unused.key"));
    wait_until("both failures", || served.process.stderr().matches("does not go with").count() >= 2);
    assert_eq!(served.reach("old", None), [true; 2]);
    issue(&served.sandbox, "new", "server");
    wait_until("the new certificate", || served.reach("new", None) == [true; 2]);
    assert_eq!(served.reach("old", None), [false; 2]);
}

#[test]
fn each_listener_takes_only_its_own_clients() {
    let sandbox = Sandbox::with_policy(POLICY);
    [("ca", "server"), ("agents", "agent"), ("people", "person")].iter().for_each(|(by, to)| issue(&sandbox, by, to));
    let served = Served::start(
        sandbox,
        &[&BOTH[..], &["--tls-client-ca=agents.crt", "--review-tls-client-ca=people.crt"]].concat(),
    );
    let reached = [None, Some("agent"), Some("person")].map(|holder| served.reach("ca", holder));
    assert_eq!(reached, [[false, false], [true, false], [false, true]]);
}

#[test]
fn settings_that_would_not_protect_stop_the_start() {
    let sandbox = Sandbox::with_policy(POLICY).file("empty.crt", "");
    issue(&sandbox, "ca", "server");
    for (flags, cause) in [
        (&["--listen", "0.0.0.0:0"][..], "--insecure-listen"),
        (&["--tls-client-ca=ca.crt"], "--tls-cert"),
        (&["--tls-cert=empty.crt", BOTH[1]], "holds no certificate"),
        (&[BOTH[0], "--tls-key=ca.crt"], "cannot read a key"),
        (&[BOTH[0], BOTH[1], "--listen", "unix:gate.sock"], "cannot have TLS"),
        (&[BOTH[2], BOTH[3], "--review-listen", "off"], "needs a review listener"),
        (&["--namespace", "team"], "--database"),
    ] {
        let ended = Process::spawn(&mut sandbox.serve(flags)).finish();
        assert_ne!(ended.code, Some(0));
        assert_mentions(&ended.stderr, &[cause]);
    }
}

#[test]
fn beyond_loopback_tokens_bind_every_agent_unless_the_flag_is_given() {
    let policy = format!("{POLICY}agents.known.token_sha256 = '{}'", sha256_hex("the-agents-token"));
    for (flags, stranger) in [(&["--listen", "0.0.0.0:0"][..], 2), (&["--listen", "0.0.0.0:0", "--insecure-listen"], 0)]
    {
        let served = Served::start(Sandbox::with_policy(&policy), flags);
        let address = served.address.replace("0.0.0.0", "127.0.0.1");
        let check = |agent| {
            let mut command = served.sandbox.command(&["check", "lookup", "--addr", &address, "--agent", agent]);
            Process::spawn(command.env("ASKFIRST_AGENT_TOKEN", "the-agents-token")).finish()
        };
        check("known").assert_exit(0);
        check("stranger").assert_exit(stranger);
    }
}

#[test]
fn checks_over_http_use_the_same_certificate() {
    let sandbox = Sandbox::with_policy(POLICY);
    issue(&sandbox, "ca", "server");
    let served = Served::start(sandbox, &BOTH);
    #[expect(deprecated, reason = "the daemon is built with ring")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let authority = reqwest::Certificate::from_pem(served.sandbox.read("ca.crt").as_bytes()).unwrap();
    let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([authority]).build().unwrap();
    let request = client.post(format!("{}/api/v1/check", served.address)).header("content-type", "application/json");
    assert_eq!(request.body(r#"{"tool": "lookup"}"#).send().unwrap().status(), 200);
}
