# Runs one irace tuning for each line on standard input. The parent process executes its runs.
suppressMessages(library(irace))
input <- file("stdin", "r")

send_line <- function(...) {
  cat(..., "\n", sep = "")
  flush(stdout())
}
format_configuration <- function(configuration) paste(unlist(configuration, use.names = FALSE), collapse = ",")

run_experiments <- function(experiments, ...) {
  send_line("run ", paste(vapply(experiments, function(experiment) {
    paste(experiment$instance, experiment$seed, format_configuration(experiment$configuration), sep = ",")
  }, ""), collapse = ";"))
  lapply(as.numeric(strsplit(readLines(input, 1), " ")[[1]]), function(cost) list(cost = cost))
}

while (length(line <- readLines(input, 1))) {
  request <- strsplit(line, "\t")[[1]]
  parameters <- readParameters(text = paste(request[-(1:4)], collapse = "\n"), digits = 6)
  start <- sum(proc.time()[1:2])
  elites <- irace(list(
    parameters = parameters, testType = request[1], maxExperiments = as.integer(request[2]),
    seed = as.integer(request[3]), instances = seq_len(as.integer(request[4])) - 1L,
    targetRunner = function(experiment, scenario) stop("run_experiments executes the runs"),
    targetRunnerParallel = run_experiments, logFile = "", quiet = TRUE
  ))
  send_line("best ", sum(proc.time()[1:2]) - start, ";", format_configuration(as.list(elites[1, parameters$names])))
}
