"""The textbook learners: bandits, TD, SARSA, Q-learning, Monte Carlo, Dyna and the successor representation."""
