// Linked with a model in place of CmdStan's main. The arguments are the data file and then the
// unconstrained point. For each count on standard input, it takes that many gradients and prints
// the log density.
#include <stan/model/model_header.hpp>

#include <stan/io/json/json_data.hpp>
#include <stan/model/gradient.hpp>

#include <fstream>
#include <iostream>

stan::model::model_base &new_model(stan::io::var_context &data, unsigned int seed,
                                   std::ostream *messages);

int main(int argc, char **argv) {
    std::ifstream file(argv[1]);
    stan::json::json_data data(file);
    const stan::model::model_base &model = new_model(data, 1, nullptr);
    Eigen::VectorXd point(argc - 2), gradient;
    for (int i = 2; i < argc; i++)
        point[i - 2] = std::stod(argv[i]);
    double lp = 0;
    for (long count; std::cin >> count;) {
        // This is the call that Stan's samplers make.
        for (long i = 0; i < count; i++)
            stan::model::gradient(model, point, lp, gradient);
        std::cout << lp << std::endl;
    }
}
