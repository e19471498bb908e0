//! A config, with the plan that it asks for; a setting as `--set` takes it; a glob; and a template, whose own text is then cleaned.

use std::path::Path;

use super::support::{Folder, may_escape, parts, plan};
use framefeed::{Clean, Config, Io, Template, clean};

pub fn run(input: &[u8]) {
    let [text, setting, glob] = parts(input).map(String::from_utf8_lossy);
    let settings: Vec<_> = setting.lines().collect();
    if let Ok(config) = Config::parse(&text, "", &settings) {
        plan(&config, |_| Ok(()));
        plan(&config, |plan| plan.seek_epoch(3));
    }
    if let Ok(template) = text.parse::<Template>() {
        _ = template.fill(|_, _| Ok(setting.clone()));
    }
    let steps: Vec<Clean> = glob.split(',').filter_map(|step| step.parse().ok()).collect();
    _ = clean(&steps, &text);
    if !may_escape(glob.as_bytes()) && Path::new(&*glob).is_relative() {
        _ = Io::default().find(&Folder::with(&[("a.mfc", b"")]).path(""), &[glob.into_owned().into()]);
    }
}
