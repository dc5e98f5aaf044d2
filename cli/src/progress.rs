//! Progress bars, which are drawn only on a terminal.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use oncilla_query::{Context, Result};

use crate::output::escape_control_characters;

/// The interval between progress updates. An operation that finishes sooner shows no bar.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(250);

const STEP_COUNT: u64 = 1000;

/// Creates a bar that stays hidden until the first call of [`update_bar`].
pub(crate) fn create_hidden_bar() -> ProgressBar {
    ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden())
}

/// Draws `progress`, a phase and its completed fraction. If it is `None`, redraws `bar` or shows a spinner.
pub(crate) fn update_bar(bar: &ProgressBar, progress: Option<(&str, f64)>) {
    if let Some((phase, fraction)) = progress {
        bar.set_message(escape_control_characters(phase));
        bar.set_length(STEP_COUNT);
        bar.set_position((fraction * STEP_COUNT as f64) as u64);
    }
    let template =
        if bar.length().is_some() { "{msg} {bar:30} {percent}% {elapsed}" } else { "{spinner} running {elapsed}" };
    bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
    if bar.is_hidden() {
        bar.set_draw_target(ProgressDrawTarget::stderr());
    }
    bar.tick();
}

/// Runs `operation` in this process, and displays the progress that it reports.
pub(crate) fn run_with_progress_bar<T>(operation: impl FnOnce(&Context) -> Result<T>) -> Result<T> {
    let (context, (done_sender, done_receiver)) = (&Context::default(), mpsc::channel::<()>());
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let bar = create_hidden_bar();
            while done_receiver.recv_timeout(POLL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                update_bar(&bar, context.get_progress().map(|progress| (progress.phase, progress.fraction)));
            }
            bar.finish_and_clear();
        });
        let _done_sender = done_sender;
        operation(context)
    })
}
