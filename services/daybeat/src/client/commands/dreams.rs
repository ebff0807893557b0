//! `dream` and `diary`.

use anyhow::Result;
use clap::{Args, Subcommand};
use daybeat_proto::v1::{
    self, AgentPage, DiaryId, Dream, DreamState, Habit, HabitState, Mind, OfferAnswer, Page,
};

use crate::client::{
    Action,
    api::{Api, by_id},
    output::{BAD, Out, PLAIN, STRONG, Table, WAITING, counted, if_so, joined, words},
    pages::{self, Limit, Paged},
};

#[derive(Args)]
pub struct Dreams {
    /// Whose [default: the token's agent, or the only one]
    #[arg(long, short, global = true)]
    agent: Option<String>,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Show when it dreams next, and how its last dreams went (the default)
    Show,
    /// Dream now, if there is new material
    Now,
    /// List what its owner keeps asking for
    Habits,
    /// Accept the offer to automate a habit, which adds its job
    Accept { habit: u32 },
    /// Refuse that offer, for good
    Refuse { habit: u32 },
}

impl Action for Dreams {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let (agent, command) =
            (api.agent(self.agent).await?, self.command.unwrap_or(Command::Show));
        let mind = match command {
            Command::Now => api.dreams().start_dream(by_id(&agent)).await?.into_inner(),
            Command::Show | Command::Habits => {
                api.dreams().get_mind(by_id(&agent)).await?.into_inner()
            }
            Command::Accept { habit: id } | Command::Refuse { habit: id } => {
                let accept = Some(matches!(command, Command::Accept { .. }));
                let habit = api
                    .dreams()
                    .answer_offer(OfferAnswer { agent, id, accept })
                    .await?
                    .into_inner();
                return out.show(&habit, |out| list_habits(std::slice::from_ref(&habit), out));
            }
        };
        out.show(&mind, |out| match command {
            Command::Habits if mind.habits.is_empty() => {
                out.line(format!("{agent} has noticed no requests yet."))
            }
            Command::Habits => list_habits(&mind.habits, out),
            _ => describe(&mind, api, out),
        })
    }
}

fn describe(mind: &Mind, api: &Api, out: &mut Out) {
    let (clock, agent) = (api.clock(&mind.time_zone), &mind.agent);
    out.styled(STRONG, format!("{agent}: {}", mind.summary));
    out.field("next dream", clock.at(mind.next_dream));
    out.field("material", if_so(mind.waiting > 0, counted(mind.waiting, "piece") + " waiting"));
    out.field("memories", mind.memories.to_string());
    out.field("diaries", mind.diaries.to_string());
    if !mind.settings.as_ref().is_some_and(|settings| settings.enabled()) {
        out.hint(format!(
            "An agent with a target dreams with preset = \"worker\" in the config file, or else after \
             `daybeat agent set {agent} --preset worker`."
        ));
    }
    if mind.dreams.is_empty() {
        return;
    }
    out.gap();
    let mut table = Table::new(&["DREAM", "STATE", "RESULT"]);
    for dream in &mind.dreams {
        let style = if dream.state() == DreamState::Failed { BAD } else { PLAIN };
        table.row(
            style,
            &[&clock.at(dream.started_at), &words(dream.state().name()), &result(dream)],
        );
    }
    table.print(out);
}

fn result(dream: &Dream) -> String {
    joined([
        dream.error.clone(),
        if_so(dream.stages > 0, format!("{} read, {} remembered", dream.distilled, dream.memories)),
        if_so(dream.stages > 1, counted(dream.stages, "stage")),
        if_so(dream.tasks > 0, counted(dream.tasks, "task")),
        if_so(dream.discarded > 0, format!("{} discarded", dream.discarded)),
    ])
}

fn list_habits(habits: &[Habit], out: &mut Out) {
    let mut table = Table::new(&["HABIT", "STATE", "TIMES", "SCHEDULE", "REQUEST"]);
    for habit in habits.iter().rev() {
        let style = if habit.state() == HabitState::Offered { WAITING } else { PLAIN };
        let (id, times) = (habit.id.to_string(), habit.times.to_string());
        table.row(style, &[&id, &words(habit.state().name()), &times, &habit.cron, &habit.request]);
    }
    table.print(out);
    if habits.iter().any(|habit| habit.state() == HabitState::Offered) {
        out.hint(
            "Answer an offer with `daybeat dream accept HABIT` or `daybeat dream refuse HABIT`.",
        );
    }
}

#[derive(Args)]
pub struct Diary {
    /// Only this day's, such as 2027-01-11
    date: Option<String>,
    /// Whose [default: the token's agent, or the only one]
    #[arg(long, short)]
    agent: Option<String>,
    /// Delete that day's
    #[arg(long, requires = "date")]
    delete: bool,
    #[command(flatten)]
    limit: Limit,
}

impl Action for Diary {
    async fn run(self, api: &Api, out: &mut Out) -> Result<()> {
        let agent = api.agent(self.agent).await?;
        match self.date {
            Some(date) if self.delete => {
                let reply =
                    api.dreams().delete_diary(DiaryId { agent, date: date.clone() }).await?;
                out.show(reply.get_ref(), |out| out.line(format!("Deleted the diary of {date}.")))
            }
            Some(date) => {
                let diary = api.dreams().get_diary(DiaryId { agent, date }).await?.into_inner();
                out.show(&diary, |out| read(&diary, out))
            }
            None => {
                let listed =
                    pages::follow(self.limit.or(7, out), async |Page { page_size, page_token }| {
                        api.dreams()
                            .list_diaries(AgentPage { id: agent.clone(), page_size, page_token })
                            .await
                    });
                let listed = listed.await?;
                out.show(&listed, |out| {
                    if listed.diaries.is_empty() {
                        out.line(format!(
                            "{agent} has no diary yet. Each day's is written after its end."
                        ));
                    }
                    listed.diaries.iter().for_each(|diary| read(diary, out));
                    listed.mention_rest(out);
                })
            }
        }
    }
}

fn read(diary: &v1::Diary, out: &mut Out) {
    out.gap();
    let remarks = [
        if_so(diary.sent, "sent"),
        if_so(diary.late, "written late"),
        if_so(diary.compiled, "without a model"),
    ];
    out.styled(STRONG, joined([diary.date.clone()].into_iter().chain(remarks)));
    diary.lines.iter().for_each(|line| out.quote(&line.text));
    out.fields("withheld", &diary.withheld);
    out.fields("left out", &diary.findings);
}
